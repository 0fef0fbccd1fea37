#include "tls/http.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { OK = 200, NO_CONTENT = 204, NOT_MODIFIED = 304 };

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* What follows `prefix` in any letter case, or NULL. */
static const char *after(const char *line, const char *prefix)
{
    return strncasecmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : NULL;
}

static bool read_size(const char *text, int base, int64_t *size)
{
    char *end;
    *size = strtoll(text, &end, base);
    return end != text && *size >= 0 && (!*end || strchr(" \t;", *end));
}

static enum http_part read_status(struct http_response *response, const char *line)
{
    const char *rest = after(line, "HTTP/1.");
    int64_t status;
    if (!rest || !*rest || !read_size(rest + 1, 10, &status) || status < 100 || status > 999)
        return HTTP_MALFORMED;
    response->status = (int)status;
    response->after_head = HTTP_BODY_UNTIL_CLOSE;
    return HTTP_FIELD;
}

static enum http_part end_head(const struct http_response *response)
{
    if (response->status < OK) /* interim: the real response follows */
        return HTTP_STATUS;
    bool empty = response->status == NO_CONTENT || response->status == NOT_MODIFIED ||
                 (response->after_head == HTTP_BODY && response->left == 0);
    return empty ? HTTP_COMPLETE : response->after_head;
}

static enum http_part read_field(struct http_response *response, const char *line)
{
    const char *coding = after(line, "transfer-encoding:"), *length = after(line, "content-length:");
    if (coding && strcasestr(coding, "chunked"))
        response->after_head = HTTP_CHUNK_SIZE;
    if (length && response->after_head != HTTP_CHUNK_SIZE) {
        response->after_head = HTTP_BODY;
        if (!read_size(length, 10, &response->left))
            return HTTP_MALFORMED;
    }
    return *line ? HTTP_FIELD : end_head(response);
}

static enum http_part read_line(struct http_response *response, const char *line)
{
    switch (response->part) {
    case HTTP_STATUS:
        return read_status(response, line);
    case HTTP_FIELD:
        return read_field(response, line);
    case HTTP_CHUNK_SIZE:
        if (!read_size(line, 16, &response->left))
            return HTTP_MALFORMED;
        return response->left ? HTTP_CHUNK : HTTP_TRAILER;
    case HTTP_CHUNK_END:
        return *line ? HTTP_MALFORMED : HTTP_CHUNK_SIZE;
    default:
        return *line ? HTTP_TRAILER : HTTP_COMPLETE;
    }
}

/* This and the next return how many bytes they took. */
static size_t feed_line(struct http_response *response, const char *data, size_t length)
{
    const char *end = memchr(data, '\n', length);
    size_t text = end ? (size_t)(end - data) : length;
    size_t kept = smaller(text, sizeof response->line - 1 - response->line_bytes);
    memcpy(response->line + response->line_bytes, data, kept);
    response->line[response->line_bytes += kept] = '\0';
    if (!end)
        return length;
    response->line[strcspn(response->line, "\r")] = '\0';
    response->line_bytes = 0;
    response->part = read_line(response, response->line);
    return text + 1;
}

static size_t feed_body(struct http_response *response, const char *data, size_t length)
{
    if (response->part != HTTP_BODY_UNTIL_CLOSE) {
        length = smaller(length, (size_t)response->left);
        response->left -= (int64_t)length;
        if (response->left == 0)
            response->part = response->part == HTTP_CHUNK ? HTTP_CHUNK_END : HTTP_COMPLETE;
    }
    size_t before = (size_t)response->body_bytes, room = sizeof response->body_start - 1;
    if (before < room)
        memcpy(response->body_start + before, data, smaller(length, room - before));
    response->body_bytes += (int64_t)length;
    return length;
}

enum http_part http_feed(struct http_response *response, const char *data, size_t length)
{
    for (size_t at = 0; at < length;) {
        enum http_part part = response->part;
        if (part == HTTP_COMPLETE || part == HTTP_MALFORMED)
            return response->part = HTTP_MALFORMED;
        bool body = part == HTTP_BODY || part == HTTP_BODY_UNTIL_CLOSE || part == HTTP_CHUNK;
        at += (body ? feed_body : feed_line)(response, data + at, length - at);
    }
    return response->part;
}
