/* A ClientHello like a browser's: with a second key share, and of a chosen size. */
#pragma once

#include "tls/profile.h"

/* Offers `group` and then x25519, with a key share for each. */
bool browser_offer_two_shares(SSL_CTX *context, const char *group);

/* Adds random bytes until the hello has `bytes`, if its first key share has `key_bytes` and it
 * resumes no session. Call it last, since it measures the hello. It sets the profile's error if the
 * hello is too large already. */
bool browser_fill_hello(struct profile *profile, size_t bytes, size_t key_bytes);
