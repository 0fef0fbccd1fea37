/* Removes the protection of a client's QUIC Initial packet, whose keys anyone on the path can derive
 * (RFC 9001, section 5). This alone needs libcrypto, so the tests link a stand-in. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* In bytes: the tag at the end, and the least from the packet number to the end. */
enum { INITIAL_TAG = 16, INITIAL_PROTECTED_MIN = 20 };

/* Loads the ciphers, which would otherwise make the first packet late. */
void initial_prepare(void);

/* Works in place on a packet whose lengths have been checked. It does not verify the tag. */
void initial_unprotect(uint8_t *packet, size_t number_at, size_t length);
