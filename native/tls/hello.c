#include "tls/hello.h"

enum { CLIENT_HELLO = 1, KEY_SHARE = 51, RANDOM_BYTES = 32 };

/* Reading past the end leaves it `broken`, and everything read from then on is empty. */
struct reader {
    const uint8_t *at;
    size_t left;
    bool broken;
};

static struct reader take(struct reader *from, size_t bytes)
{
    if (from->broken || bytes > from->left)
        return *from = (struct reader){.broken = true};
    struct reader part = {.at = from->at, .left = bytes};
    from->at += bytes;
    from->left -= bytes;
    return part;
}

static unsigned take_number(struct reader *from, size_t bytes)
{
    struct reader part = take(from, bytes);
    unsigned value = 0;
    for (size_t i = 0; i < part.left; i++)
        value = value << 8 | part.at[i];
    return value;
}

static struct reader take_vector(struct reader *from, size_t length_bytes)
{
    size_t length = take_number(from, length_bytes);
    return take(from, length);
}

static struct reader extensions_of(struct reader body, bool from_client)
{
    take(&body, 2 + RANDOM_BYTES);
    take_vector(&body, 1); /* session id */
    if (from_client) {
        take_vector(&body, 2); /* cipher suites */
        take_vector(&body, 1); /* compression methods */
    } else {
        take(&body, 2 + 1);
    }
    return take_vector(&body, 2);
}

bool hello_key_share(const uint8_t *message, size_t length, struct key_share *share)
{
    struct reader whole = {.at = message, .left = length};
    bool from_client = take_number(&whole, 1) == CLIENT_HELLO;
    struct reader extensions = extensions_of(take_vector(&whole, 3), from_client);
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
