/* Reads TLS 1.3 hello messages, each with its four-byte header. */
#ifndef PQSHAKE_HELLO_H
#define PQSHAKE_HELLO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct key_share {
    unsigned group;
    size_t bytes;
};

/* The first key share of a ClientHello, or that of a ServerHello. False if there is none, as in a
 * HelloRetryRequest. */
bool hello_key_share(const uint8_t *message, size_t length, struct key_share *share);

#endif
