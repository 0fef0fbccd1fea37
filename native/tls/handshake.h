/* One OpenSSL connection, over TCP or QUIC, and what its handshake messages showed. */
#pragma once

#include "tls/hello.h"
#include "tls/profile.h"

struct handshake {
    struct trial *trial;
    const struct profile *profile;
    SSL *ssl;

    int client_hellos;
    struct key_share offered, chosen;
    unsigned signature;
    size_t first_hello_bytes, hello_bytes, certificate_bytes, signature_bytes;
    unsigned compression;
    size_t uncompressed_certificate_bytes;
    bool client_signed, got_alert;

    int64_t slowed_cpu_ns; /* the thread's CPU time up to which it was slowed down, or 0 */
    int64_t overslept_ns;
};

/* Makes `ssl` from the trial's profile; it marks MARK_HELLO and MARK_TLS by itself. `handshake`
 * must stay where it is. False, with the trial ended, if that fails. */
bool handshake_open(struct handshake *handshake, struct trial *trial);

/* Starts the trial's timer. */
void handshake_start(struct handshake *handshake);

/* Under `slowdown`, waits until the computing so far has taken that many times as long. Call it
 * before each mark. Sending calls it by itself. */
void handshake_slow_down(struct handshake *handshake);

/* The same, before waiting for the network. */
void handshake_pause(struct handshake *handshake);

/* Keeps the server's session ticket in the file that the trial names in `save_session`, if any. */
void handshake_save_session(struct handshake *handshake);

/* Ends the trial with OpenSSL's reason for the call that just failed. Returns false. */
bool handshake_fail(struct handshake *handshake);

/* Adds what was seen to the trial's answer, and frees `ssl`. */
void handshake_close(struct handshake *handshake);
