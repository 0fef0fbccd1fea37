#include "quic/http3.h"

#include "common/reader.h"

#include <stdio.h>
#include <string.h>

enum frame { DATA = 0, HEADERS = 1, SETTINGS = 4 };
enum static_entry { AUTHORITY = 0, PATH = 1, METHOD_GET = 17, SCHEME_HTTPS = 23, STATUS_200 = 25 };
enum representation { INDEXED = 0xc0, WITH_NAME = 0x50 };
enum { CONTROL_STREAM = 0, LONGEST_HOST = 253, LONGEST_PATH = 100, FULL_PREFIX = 0x7f };

const uint8_t http3_preface[] = {CONTROL_STREAM, SETTINGS, 0};

/* Two bytes hold any length up to 254. */
static uint8_t *put_literal(uint8_t *at, enum static_entry name, const char *value)
{
    size_t length = strlen(value);
    *at++ = (uint8_t)(WITH_NAME | name);
    if (length >= FULL_PREFIX)
        *at++ = FULL_PREFIX;
    *at++ = (uint8_t)(length >= FULL_PREFIX ? length - FULL_PREFIX : length);
    return mempcpy(at, value, length);
}

size_t http3_request(uint8_t frame[HTTP3_REQUEST_MAX], const char *host, const char *path)
{
    if (strlen(host) > LONGEST_HOST || strlen(path) > LONGEST_PATH)
        return 0;
    /* The two zeros say that nothing comes from the dynamic table. */
    const uint8_t start[] = {0, 0, INDEXED | METHOD_GET, INDEXED | SCHEME_HTTPS};
    uint8_t *fields = frame + 3, *end = mempcpy(fields, start, sizeof start);
    end = put_literal(put_literal(end, AUTHORITY, host), PATH, path);
    size_t length = (size_t)(end - fields);
    frame[0] = HEADERS;
    frame[1] = (uint8_t)(0x40 | length >> 8);
    frame[2] = (uint8_t)length;
    return (size_t)(end - frame);
}

static void feed_frame_head(struct http3_response *response, uint8_t byte)
{
    response->frame_head[response->frame_head_bytes++] = byte;
    struct reader head = {.at = response->frame_head, .left = response->frame_head_bytes};
    response->frame_type = take_varint(&head);
    uint64_t length = take_varint(&head);
    if (!head.broken) {
        response->frame_left = length;
        response->frame_head_bytes = 0;
    }
}

static void keep_start(void *start, size_t room, size_t before, const uint8_t *data, size_t length)
{
    if (before < room)
        memcpy((uint8_t *)start + before, data, length < room - before ? length : room - before);
}

static void feed_payload(struct http3_response *response, const uint8_t *data, size_t length)
{
    if (response->frame_type == HEADERS) {
        keep_start(response->fields_start, sizeof response->fields_start, response->fields_bytes,
                   data, length);
        response->fields_bytes += length;
    } else if (response->frame_type == DATA) {
        keep_start(response->body_start, sizeof response->body_start - 1,
                   (size_t)response->body_bytes, data, length);
        response->body_bytes += (int64_t)length;
    }
    response->frame_left -= length;
}

void http3_feed(struct http3_response *response, const uint8_t *data, size_t length)
{
    for (size_t used; length; data += used, length -= used) {
        if (response->frame_left) {
            used = length < response->frame_left ? length : (size_t)response->frame_left;
            feed_payload(response, data, used);
        } else {
            used = 1;
            feed_frame_head(response, *data);
        }
    }
}

bool http3_is_whole(const struct http3_response *response)
{
    return response->fields_bytes && !response->frame_left && !response->frame_head_bytes;
}

/* The status is the first field. nginx writes any but 200 as three digits under that entry's name.
 */
int http3_status(const struct http3_response *response)
{
    static const uint8_t ok[] = {0, 0, INDEXED | STATUS_200};
    static const uint8_t other[] = {0, 0, WITH_NAME | 15, STATUS_200 - 15, 3};
    const uint8_t *fields = response->fields_start;
    if (!http3_is_whole(response))
        return 0;
    if (!memcmp(fields, ok, sizeof ok))
        return 200;
    char digits[4] = {0};
    int status;
    memcpy(digits, fields + sizeof other, 3);
    return !memcmp(fields, other, sizeof other) && sscanf(digits, "%3d", &status) == 1 ? status : 0;
}
