#include "tls/http.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool read_head(struct http_response *response)
{
    static const char field[] = "\r\ncontent-length:";
    const char *length = strcasestr(response->head, field);
    return sscanf(response->head, "HTTP/1.%*1[01] %3d", &response->status) == 1 &&
           response->status >= 100 && length &&
           sscanf(length + sizeof field - 1, "%18" SCNd64, &response->content_length) == 1;
}

static enum http_state feed_body(struct http_response *response, const char *data, size_t length)
{
    size_t kept = strlen(response->body_start);
    if ((int64_t)kept == response->body_bytes)
        memcpy(response->body_start + kept, data,
               smaller(length, sizeof response->body_start - 1 - kept));
    response->body_bytes += (int64_t)length;
    if (response->body_bytes > response->content_length)
        return HTTP_MALFORMED;
    return response->body_bytes == response->content_length ? HTTP_COMPLETE : HTTP_PARTIAL;
}

enum http_state http_feed(struct http_response *response, const char *data, size_t length)
{
    if (response->status)
        return feed_body(response, data, length);

    size_t before = response->head_bytes;
    size_t copied = smaller(length, sizeof response->head - 1 - before);
    memcpy(response->head + before, data, copied);
    response->head_bytes += copied;
    char *end = strstr(response->head, "\r\n\r\n");
    if (!end)
        return copied < length ? HTTP_MALFORMED : HTTP_PARTIAL;

    size_t used = (size_t)(end + 4 - response->head) - before;
    *end = '\0';
    return read_head(response) ? feed_body(response, data + used, length - used) : HTTP_MALFORMED;
}
