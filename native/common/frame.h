/* The little that the link and the tap need to know about an Ethernet frame. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every length and offset lies within the frame. */
struct frame_facts {
    uint32_t source, destination;           /* in network order; 0 unless it is IPv4 */
    uint16_t source_port, destination_port; /* 0 unless it starts a TCP or UDP packet over IPv4 */
    uint64_t datagram;                      /* the same for the fragments of one packet */
    uint16_t ip_length, transport_offset, payload_offset;
    bool dont_fragment, more_fragments, later_fragment;
    bool from_router; /* a link's ICMP error; its ends are then those of an answer to what it quotes */
    bool tcp, syn, ack, reset, fin;
    uint32_t sequence, acknowledged;
    uint16_t payload;   /* bytes after the TCP or UDP header */
    uint8_t first_byte; /* of the payload: QUIC and OpenVPN keep their packet type there */
};

struct frame_facts frame_read(const uint8_t *frame, size_t length);

static inline bool frame_is_fragment(const struct frame_facts *facts)
{
    return facts->more_fragments || facts->later_fragment;
}

/* The address from which the links send ICMP to a host: x.y.255.254, which no host has. */
uint32_t frame_router_of(uint32_t address);
