/* What an OpenSSL client sets up once: one context for each line of a file.
 *
 *   profile  name= groups= signatures= host= trust= [certificate= key=] [session=] [keylog=]
 *            [ciphers=] [http2=1]
 *            [second_share=1] [hello_bytes= key_share_bytes=]   see browser.h
 *            [logs=] [ocsp=1]                                   see status.h
 *            [compression=] [early_data=1] [slowdown=] [initial_rtt_ms=]
 *
 * A trial picks one with `profile=NAME`. `drivers/openssl.py` writes the file.
 */
#pragma once

#include "common/trial.h"

#include <openssl/ssl.h>

struct profile {
    const char *name, *host;
    bool host_is_address;
    char authority[256];    /* the host, as HTTP writes it */
    SSL_CTX *context;       /* NULL if OpenSSL refused the settings */
    SSL_SESSION *session;   /* to resume, or NULL */
    bool http2;             /* over TCP, in place of HTTP/1.1 */
    bool early_data;        /* whether the request goes with the ClientHello */
    double slowdown;        /* above 1, computing takes this many times as long */
    int64_t initial_rtt_ms; /* what QUIC assumes until it has measured one, or 0 */
    int keylog;
    char error[300];
    struct profile *next;
};

/* The `main` of a client whose argument is that file. */
int serve_profiles(int argc, char **argv, const SSL_METHOD *method, void (*run)(struct trial *));

/* The trial's profile. NULL, with the trial ended, if it has none that works. */
const struct profile *profile_of(struct trial *trial);

/* For `struct client`: seeds the thread's random generators. */
void profile_prepare_thread(void);

/* Empties the thread's OpenSSL error queue into one line. False if it was empty. */
bool openssl_errors(char *text, size_t size);
