/* What our MsQuic client and server share.
 *
 * Their protocol is one stream: the client sends a size in decimal, the server that many bytes.
 * MsQuic has no call that chooses the group: it comes from OPENSSL_CONF, once for the process.
 */
#pragma once

#include <msquic.h>
#include <openssl/x509.h>
#include <stdbool.h>
#include <stdint.h>

#define REQUEST_MAX 16

extern const QUIC_API_TABLE *quic;

struct endpoint {
    HQUIC registration, configuration;
    X509_STORE *trust;
};

struct credentials {
    bool is_client;
    const char *trust, *chain, *key; /* PEM files, or NULL */
    const char *ticket_key;          /* a server with this file of random bytes resumes sessions */
    bool early_data;                 /* and then takes 0-RTT data too */
};

/* Starts MsQuic, with no timeout shorter than `patience_ms`. Says why on failure. */
bool endpoint_open(struct endpoint *endpoint, const struct credentials *credentials,
                   uint32_t patience_ms);

QUIC_STATUS endpoint_listen(const struct endpoint *endpoint, uint16_t port,
                            QUIC_LISTENER_CALLBACK_HANDLER accept);

/* Verifies the chain of a PEER_CERTIFICATE_RECEIVED event: a server's for `host`, or a client's if
 * that is NULL. Returns what is wrong with it, or NULL. */
const char *endpoint_verify(const struct endpoint *endpoint, const QUIC_CONNECTION_EVENT *event,
                            const char *host);

/* Keeps a connection's packets within a path's MTU, which MsQuic ignores, and at the size of its
 * first ones: probes for a larger size would race the end of a trial for its losses. */
QUIC_STATUS limit_packets(HQUIC connection, uint16_t mtu);
