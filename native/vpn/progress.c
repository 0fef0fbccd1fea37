#include "vpn/progress.h"

enum opcode { CONTROL_V1 = 4, DATA_V1 = 6, HARD_RESET_CLIENT_V2 = 7, DATA_V2 = 9 };

#define SESSION_ID_BYTES 8
#define PACKET_ID_BYTES 4

/* Without tls-auth, a control packet is: opcode, session, a count of acknowledged ids, those ids
 * and the peer's session if there are any, and then its own id. */
static bool read_packet_id(const struct datagram *datagram, uint32_t *id)
{
    size_t at = 1 + SESSION_ID_BYTES;
    if (datagram->length <= at)
        return false;
    size_t acknowledged = datagram->payload[at++];
    if (acknowledged)
        at += acknowledged * PACKET_ID_BYTES + SESSION_ID_BYTES;
    if (datagram->length < at + PACKET_ID_BYTES)
        return false;
    *id = 0;
    for (size_t i = 0; i < PACKET_ID_BYTES; i++)
        *id = *id << 8 | datagram->payload[at + i];
    return true;
}

static bool is_new(struct progress *progress, const struct datagram *datagram)
{
    uint32_t id;
    if (!read_packet_id(datagram, &id) || id >= PROGRESS_IDS_MAX)
        return false;
    uint8_t *byte = &progress->seen_ids[id / 8], bit = (uint8_t)(1u << id % 8);
    bool seen = *byte & bit;
    *byte |= bit;
    return !seen;
}

void progress_observe(struct progress *progress, const struct datagram *datagram)
{
    if (!datagram->length || progress->data_ns)
        return;
    int opcode = datagram->payload[0] >> 3;
    if (!progress->reset_ns) {
        if (datagram->from_client && opcode == HARD_RESET_CLIENT_V2)
            progress->reset_ns = datagram->time_ns;
    } else if (datagram->from_client && (opcode == DATA_V1 || opcode == DATA_V2)) {
        progress->data_ns = datagram->time_ns;
    } else if (opcode == CONTROL_V1 && datagram->from_client) {
        if (!progress->hello_ns)
            progress->hello_ns = datagram->time_ns;
    } else if (opcode == CONTROL_V1 && is_new(progress, datagram)) {
        progress->control_ns = datagram->time_ns;
    }
}
