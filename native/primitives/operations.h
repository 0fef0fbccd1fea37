/* The public-key operations of a handshake, called as libssl calls them: each makes its own
 * context. ECDH is treated as a KEM: encapsulation is a key generation and a derivation. */
#pragma once

#include <openssl/evp.h>
#include <stdbool.h>

/* Room for the largest signature or ciphertext. */
#define OUTPUT_MAX (1u << 17)
#define SECRET_MAX 256
/* As long as what a CertificateVerify signs. */
#define MESSAGE_BYTES 146

/* An algorithm with a key pair, and the results of the last operations with it. */
struct subject {
    char *type, *option, *digest; /* the last two may be NULL */
    EVP_PKEY *key, *ephemeral;
    unsigned char message[MESSAGE_BYTES], output[OUTPUT_MAX];
    unsigned char secret[SECRET_MAX], recovered[SECRET_MAX];
    size_t output_bytes, secret_bytes, recovered_bytes;
};

/* Only `run` is timed. Each returns false on failure; `check` may be NULL. */
struct operation {
    const char *name;
    bool (*prepare)(struct subject *subject);
    bool (*run)(struct subject *subject);
    bool (*check)(struct subject *subject);
};

/* NULL if there is none of this name. */
const struct operation *operation_named(const char *name);

/* Gives the subject a key pair unless it has one. */
bool subject_ensure_key(struct subject *subject);
