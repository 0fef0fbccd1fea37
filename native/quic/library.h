/* What our MsQuic client and server share.
 *
 * Their protocol is one stream: the client sends a size in decimal, the server that many bytes.
 * MsQuic has no call that chooses the group: it comes from OPENSSL_CONF, once for the process.
 */
#pragma once

#include "common/fields.h"

#include <msquic.h>
#include <openssl/x509.h>

#define REQUEST_MAX 16

extern const QUIC_API_TABLE *quic;

struct endpoint {
    HQUIC registration, configuration;
    X509_STORE *trust;
};

/* Starts MsQuic from a `profile` or a `listener` line, of which it reads
 *   timeout_s= [trust=] [certificate= key=] [ticket_key= [early_data=1]]
 * False if MsQuic refuses the certificates. Any other failure ends the program. */
bool endpoint_open(struct endpoint *endpoint, const struct fields *line);

/* A failure ends the program. */
void endpoint_listen(const struct endpoint *endpoint, const char *address,
                     QUIC_LISTENER_CALLBACK_HANDLER accept);

/* Verifies the chain of a PEER_CERTIFICATE_RECEIVED event: a server's for `host`, or a client's if
 * that is NULL. Returns what is wrong with it, or NULL. */
const char *endpoint_verify(const struct endpoint *endpoint, const QUIC_CONNECTION_EVENT *event,
                            const char *host);

/* Keeps a connection's packets within a path's MTU, which MsQuic ignores, and at the size of its
 * first ones: probes for a larger size would race the end of a trial for its losses. */
QUIC_STATUS limit_packets(HQUIC connection, uint16_t mtu);
