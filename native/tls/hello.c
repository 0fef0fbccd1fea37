#include "tls/hello.h"

#include "common/reader.h"

#include <string.h>

enum { CLIENT_HELLO = 1, KEY_SHARE = 51, RANDOM_BYTES = 32, HEADER_BYTES = 4 };

/* Returns the rest, from the length of the extensions on. */
static struct reader skip_to_extensions(struct reader body, bool from_client)
{
    take(&body, 2 + RANDOM_BYTES);
    take_vector(&body, 1); /* session id */
    if (from_client) {
        take_vector(&body, 2); /* cipher suites */
        take_vector(&body, 1); /* compression methods */
    } else {
        take(&body, 2 + 1);
    }
    return body;
}

bool hello_key_share(const uint8_t *message, size_t length, struct key_share *share)
{
    struct reader whole = {.at = message, .left = length};
    bool from_client = take_number(&whole, 1) == CLIENT_HELLO;
    struct reader rest = skip_to_extensions(take_vector(&whole, 3), from_client);
    struct reader extensions = take_vector(&rest, 2);
    while (extensions.left) {
        unsigned type = take_number(&extensions, 2);
        struct reader data = take_vector(&extensions, 2);
        if (type != KEY_SHARE)
            continue;
        if (from_client)
            data = take_vector(&data, 2);
        unsigned group = take_number(&data, 2);
        struct reader key = take_vector(&data, 2);
        if (!key.broken)
            *share = (struct key_share){.group = group, .bytes = key.left};
        return !key.broken;
    }
    return false;
}

static uint8_t *put_number(uint8_t *at, size_t value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
    return at + 2;
}

bool hello_add_key_share(uint8_t *message, size_t room, unsigned placeholder,
                         struct key_share share, const uint8_t *key)
{
    const size_t added = HEADER_BYTES + share.bytes;
    struct reader rest = {.at = message, .left = room};
    if (take_number(&rest, 1) != CLIENT_HELLO)
        return false;
    take(&rest, 3);
    rest = skip_to_extensions(rest, true);
    take(&rest, 2);
    for (uint8_t *gap = NULL; !rest.broken;) {
        uint8_t *start = message + (room - rest.left);
        unsigned type = take_number(&rest, 2);
        struct reader data = take_vector(&rest, 2);
        if (type == placeholder && data.left == share.bytes)
            gap = start;
        if (type != KEY_SHARE)
            continue;
        if (!gap || data.left < 2)
            return false;
        uint8_t *end = start + HEADER_BYTES + data.left;
        put_number(put_number(start + 2, data.left + added), data.left - 2 + added);
        memmove(gap, gap + added, (size_t)(end - gap) - added);
        memcpy(put_number(put_number(end - added, share.group), share.bytes), key, share.bytes);
        return true;
    }
    return false;
}
