/* Reads and edits TLS 1.3 hello messages, each with its four-byte header. */
#pragma once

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

/* Turns the extension `placeholder`, which is as long as `key` and stands before the key shares,
 * into one more key share. The ClientHello keeps its size, and may still lack its outer lengths and
 * all that follows the key shares. False, with nothing changed, if it has no such extensions. */
bool hello_add_key_share(uint8_t *message, size_t room, unsigned placeholder,
                         struct key_share share, const uint8_t *key);
