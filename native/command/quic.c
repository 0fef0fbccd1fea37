/* QUIC version 1. Without keys, only each packet's type and length show (RFC 9000, section 17). */
#include "command/exchange.h"
#include "common/reader.h"

/* A packet number, a CRYPTO frame's header, a Finished and a tag. An acknowledgement has less. */
enum { SMALLEST_FINISHED = 1 + 3 + 36 + 16 };

/* Steps over the packets with long headers, and says whether one with a short header follows. */
static bool has_short_packet(struct connection *connection, const struct segment *datagram)
{
    struct reader rest = {.at = datagram->data, .left = datagram->length};
    while (rest.left && *rest.at & QUIC_LONG_HEADER) {
        bool is_handshake = (*rest.at & QUIC_FORM_AND_TYPE) == QUIC_HANDSHAKE;
        if (take_long_packet(&rest).left >= SMALLEST_FINISHED && is_handshake && datagram->outgoing)
            connection->last_handshake_ns = datagram->time_ns;
    }
    /* A datagram may be filled up with zeros. */
    while (rest.left && !*rest.at)
        take(&rest, 1);
    return rest.left;
}

/* A client has the keys for short headers only once it has finished, and sends Finished first. */
void quic_observe(struct connection *connection, const struct segment *datagram)
{
    if (!has_short_packet(connection, datagram))
        return;
    if (!datagram->outgoing) {
        connection->response_ns = datagram->time_ns;
        connection->response_bytes += connection->request_ns ? datagram->length : 0;
    } else if (!connection->finished_ns && connection->last_handshake_ns) {
        connection->finished_ns = connection->last_handshake_ns;
        connection->request_ns = datagram->time_ns;
    }
}
