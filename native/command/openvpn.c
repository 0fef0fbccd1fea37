/* OpenVPN without tls-auth. Each packet's opcode is in the clear, and so is a control packet's id. */
#include "command/exchange.h"
#include "common/reader.h"

enum { CONTROL_V1 = 4, DATA_V1 = 6, DATA_V2 = 9 };
enum { SESSION_ID_BYTES = 8, PACKET_ID_BYTES = 4 };

/* After its opcode, a control packet has its session, a count of acknowledged ids, those ids and
 * the peer's session if there are any, and then its own id. */
static bool is_new(struct connection *connection, struct reader packet)
{
    take(&packet, SESSION_ID_BYTES);
    size_t acknowledged = take_number(&packet, 1);
    if (acknowledged)
        take(&packet, acknowledged * PACKET_ID_BYTES + SESSION_ID_BYTES);
    unsigned id = take_number(&packet, PACKET_ID_BYTES);
    if (packet.broken || id >= MOST_CONTROL_IDS || connection->has_control_id[id])
        return false;
    return connection->has_control_id[id] = true;
}

/* The handshake ends with the server's last new control packet. Which that was is known only at the
 * client's first data packet, after which nothing counts. */
void openvpn_observe(struct connection *connection, const struct segment *datagram)
{
    struct reader packet = {.at = datagram->data, .left = datagram->length};
    unsigned opcode = take_number(&packet, 1) >> 3;
    if (connection->request_ns)
        return;
    if (datagram->outgoing && (opcode == DATA_V1 || opcode == DATA_V2)) {
        connection->finished_ns = connection->last_handshake_ns;
        connection->request_ns = datagram->time_ns;
    } else if (opcode == CONTROL_V1 && datagram->outgoing && !connection->hello_ns) {
        connection->hello_ns = datagram->time_ns;
    } else if (opcode == CONTROL_V1 && !datagram->outgoing && is_new(connection, packet)) {
        connection->last_handshake_ns = datagram->time_ns;
    }
}
