/* Reads the numbers and vectors of TLS and QUIC. */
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

/* QUIC's number of variable length (RFC 9000, section 16). */
static inline uint64_t take_varint(struct reader *from)
{
    unsigned first = take_number(from, 1);
    uint64_t value = first & 0x3f;
    for (int more = (1 << (first >> 6)) - 1; more > 0; more--)
        value = value << 8 | take_number(from, 1);
    return value;
}

enum { QUIC_LONG_HEADER = 0x80, QUIC_FORM_AND_TYPE = 0xb0 };
enum { QUIC_INITIAL = 0x80, QUIC_HANDSHAKE = 0xa0 };

/* Takes a QUIC packet with a long header, and returns its protected part (section 17.2). */
static inline struct reader take_long_packet(struct reader *datagram)
{
    bool is_initial = (take_number(datagram, 1) & QUIC_FORM_AND_TYPE) == QUIC_INITIAL;
    take(datagram, 4);        /* version */
    take_vector(datagram, 1); /* destination */
    take_vector(datagram, 1); /* source */
    if (is_initial)
        take(datagram, take_varint(datagram)); /* token */
    return take(datagram, take_varint(datagram));
}
