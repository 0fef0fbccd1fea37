/* Reads TLS's numbers and vectors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reading past the end leaves it `broken`, and everything read from then on is empty. */
struct reader {
    const uint8_t *at;
    size_t left;
    bool broken;
};

static inline struct reader take(struct reader *from, size_t bytes)
{
    if (from->broken || bytes > from->left)
        return *from = (struct reader){.broken = true};
    struct reader part = {.at = from->at, .left = bytes};
    from->at += bytes;
    from->left -= bytes;
    return part;
}

static inline unsigned take_number(struct reader *from, size_t bytes)
{
    struct reader part = take(from, bytes);
    unsigned value = 0;
    for (size_t i = 0; i < part.left; i++)
        value = value << 8 | part.at[i];
    return value;
}

static inline struct reader take_vector(struct reader *from, size_t length_bytes)
{
    size_t length = take_number(from, length_bytes);
    return take(from, length);
}
