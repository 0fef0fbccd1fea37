/* Follows one HTTP/1.1 response with a Content-Length, however it is cut into pieces. */
#ifndef PQSHAKE_HTTP_H
#define PQSHAKE_HTTP_H

#include <stddef.h>
#include <stdint.h>

enum http_state { HTTP_PARTIAL, HTTP_COMPLETE, HTTP_MALFORMED };

/* Starts as all zeros. */
struct http_response {
    char head[4096];
    size_t head_bytes;
    int status; /* 0 until the head is complete */
    int64_t content_length, body_bytes;
    char body_start[120]; /* where an error page gives its reason */
};

enum http_state http_feed(struct http_response *response, const char *data, size_t length);

#endif
