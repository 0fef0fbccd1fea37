/* One OpenSSL connection, over TCP or QUIC, and what its handshake messages showed. */
#ifndef PQSHAKE_HANDSHAKE_H
#define PQSHAKE_HANDSHAKE_H

#include "tls/hello.h"
#include "tls/profile.h"

struct handshake {
    struct trial *trial;
    const struct profile *profile;
    SSL *ssl;

    int client_hellos;
    struct key_share offered, chosen;
    unsigned signature;
    size_t hello_bytes, certificate_bytes, signature_bytes;
    bool client_signed;
};

/* Makes `ssl` from the trial's profile; it marks MARK_HELLO and MARK_TLS by itself. `handshake`
 * must stay where it is. False, with the trial ended, if that fails. */
bool handshake_open(struct handshake *handshake, struct trial *trial);

/* Ends the trial with OpenSSL's reason for the call that just failed. Returns false. */
bool handshake_fail(struct handshake *handshake);

/* Adds what was seen to the trial's answer, and frees `ssl`. */
void handshake_close(struct handshake *handshake);

#endif
