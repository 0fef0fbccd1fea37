/* As much of HTTP/3 (RFC 9114) and QPACK (RFC 9204) as one GET needs: the static table only. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HTTP3_NO_ERROR 0x100
#define HTTP3_REQUEST_MAX 400

/* A control stream, with empty SETTINGS. */
extern const uint8_t http3_preface[3];

/* Writes a HEADERS frame, and returns its length; 0 if it does not fit. */
size_t http3_request(uint8_t frame[HTTP3_REQUEST_MAX], const char *host, const char *path);

/* Follows a response however it is cut into pieces. Starts as all zeros. */
struct http3_response {
    uint8_t frame_head[16];
    size_t frame_head_bytes;
    uint64_t frame_type, frame_left;

    uint8_t fields_start[8];
    size_t fields_bytes;
    int64_t body_bytes;
    char body_start[120]; /* where an error page gives its reason */
};

void http3_feed(struct http3_response *response, const uint8_t *data, size_t length);

/* Whether a stream that has ended holds a response, of any status. */
bool http3_is_whole(const struct http3_response *response);

/* The status of a stream that has ended; 0 if that is no whole response. */
int http3_status(const struct http3_response *response);
