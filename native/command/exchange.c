#include "command/exchange.h"

#include <sys/param.h>

static struct connection *find(struct exchange *exchange, uint16_t port,
                               const struct segment *segment)
{
    for (size_t i = 0; i < exchange->count; i++)
        if (exchange->connections[i].port == port)
            return &exchange->connections[i];
    /* Anything else is left over from an earlier trial at this address. */
    if (!segment->outgoing || !(exchange->udp || segment->headers.syn))
        return NULL;
    if (exchange->count == MOST_CONNECTIONS) {
        exchange->overflowed = true;
        return NULL;
    }
    if (!exchange->count)
        exchange->start_ns = segment->time_ns;
    exchange->connections[exchange->count].port = port;
    return &exchange->connections[exchange->count++];
}

void exchange_observe(void *context, const struct tapped_packet *packet)
{
    struct exchange *exchange = context;
    struct frame_facts headers = frame_read(packet->data, packet->length);
    uint16_t client_port = packet->outgoing ? headers.source_port : headers.destination_port;
    uint16_t server_port = packet->outgoing ? headers.destination_port : headers.source_port;
    if (headers.from_router || headers.tcp == exchange->udp || server_port != exchange->server_port)
        return;
    struct segment segment = {packet->time_ns, packet->outgoing, headers,
                              packet->data + headers.payload_offset, headers.payload};
    struct connection *connection = find(exchange, client_port, &segment);
    if (!connection)
        return;
    connection->heard |= segment.length && !segment.outgoing;
    if (!exchange->udp)
        exchange->overflowed |= !tcp_observe(connection, &segment);
    else if (segment.outgoing)
        connection->sent_ns = segment.time_ns;
    else if (exchange->any_data)
        connection->response_ns = segment.time_ns;
    if (exchange->udp && !exchange->any_data)
        (exchange->openvpn ? openvpn_observe : quic_observe)(connection, &segment);
}

static bool is_sooner(int64_t one_ns, int64_t other_ns)
{
    return one_ns && (!other_ns || one_ns < other_ns);
}

struct progress exchange_progress(const struct exchange *exchange)
{
    struct progress all = {0};
    for (size_t i = 0; i < exchange->count; i++) {
        const struct connection *each = &exchange->connections[i];
        if (!all.leader || is_sooner(each->finished_ns, all.leader->finished_ns))
            all.leader = each;
        if (is_sooner(each->request_ns, all.request_ns))
            all.request_ns = each->request_ns;
        if (each->request_ns)
            all.response_ns = MAX(all.response_ns, each->response_ns);
        all.last_data_ns = MAX(all.last_data_ns, MAX(each->response_ns, each->sent_ns));
        all.acked_ns = MAX(all.acked_ns, each->acked_ns);
        all.response_bytes += each->response_bytes;
        all.awaits_ack |= each->awaits_ack;
    }
    return all;
}
