/* Follows one HTTP/1.1 response to its last byte, however it is cut into pieces. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What the next byte belongs to. */
enum http_part {
    HTTP_STATUS,
    HTTP_FIELD,
    HTTP_BODY,
    HTTP_BODY_UNTIL_CLOSE,
    HTTP_CHUNK_SIZE,
    HTTP_CHUNK,
    HTTP_CHUNK_END,
    HTTP_TRAILER,
    HTTP_COMPLETE,
    HTTP_MALFORMED,
};

/* Starts as all zeros. */
struct http_response {
    enum http_part part;
    int status;
    int64_t body_bytes;
    char body_start[120]; /* where an error page gives its reason */

    enum http_part after_head;
    int64_t left; /* of the body or the chunk */
    char line[120]; /* only its start: no line that matters is longer */
    size_t line_bytes;
};

/* Returns the part that it has reached. */
enum http_part http_feed(struct http_response *response, const char *data, size_t length);
