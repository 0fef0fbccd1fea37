#include "common/frame.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>

/* Headers are copied out, since a frame's are not aligned. */
static bool read_tcp(struct frame_facts *facts, const uint8_t *data, size_t length, size_t *header)
{
    struct tcphdr tcp;
    if (length < sizeof tcp)
        return false;
    memcpy(&tcp, data, sizeof tcp);
    *header = 4u * tcp.doff;
    if (*header < sizeof tcp || *header > length)
        return false;
    facts->tcp = true;
    facts->syn = tcp.syn;
    facts->ack = tcp.ack;
    facts->reset = tcp.rst;
    facts->fin = tcp.fin;
    facts->sequence = ntohl(tcp.seq);
    facts->acknowledged = ntohl(tcp.ack_seq);
    return true;
}

static void read_transport(struct frame_facts *facts, int protocol, const uint8_t *data,
                           size_t length)
{
    struct udphdr ports; /* TCP keeps its ports in the same place */
    size_t header = sizeof ports;
    if (protocol == IPPROTO_TCP ? !read_tcp(facts, data, length, &header)
                                : protocol != IPPROTO_UDP || length < header)
        return;
    memcpy(&ports, data, sizeof ports);
    facts->source_port = ntohs(ports.source);
    facts->destination_port = ntohs(ports.dest);
    facts->payload_offset = (uint16_t)(facts->transport_offset + header);
    if (length > header) {
        facts->payload = (uint16_t)(length - header);
        facts->first_byte = data[header];
    }
}

static void read_routers_icmp(struct frame_facts *facts, const uint8_t *data, size_t length)
{
    const size_t quote = sizeof(struct icmphdr);
    struct udphdr ports;
    size_t ports_at = length > quote ? quote + 4u * (data[quote] & 0x0f) : length;
    if (ports_at < quote + sizeof(struct iphdr) || ports_at + sizeof ports > length ||
        data[0] != ICMP_DEST_UNREACH)
        return;
    memcpy(&ports, data + ports_at, sizeof ports);
    facts->from_router = true;
    memcpy(&facts->source, data + quote + offsetof(struct iphdr, daddr), sizeof facts->source);
    facts->source_port = ntohs(ports.dest);
    facts->destination_port = ntohs(ports.source);
}

uint32_t frame_router_of(uint32_t address)
{
    return htonl((ntohl(address) & 0xffff0000) | 0xfffe);
}

struct frame_facts frame_read(const uint8_t *frame, size_t length)
{
    struct frame_facts facts = {0};
    struct ether_header ethernet;
    struct iphdr ip;
    if (length < sizeof ethernet + sizeof ip)
        return facts;
    memcpy(&ethernet, frame, sizeof ethernet);
    memcpy(&ip, frame + sizeof ethernet, sizeof ip);
    size_t header = 4u * ip.ihl, total = ntohs(ip.tot_len);
    if (ntohs(ethernet.ether_type) != ETHERTYPE_IP || header < sizeof ip || total < header ||
        total > length - sizeof ethernet)
        return facts;

    facts.source = ip.saddr;
    facts.destination = ip.daddr;
    facts.datagram = (uint64_t)ip.saddr << 16 | ip.id;
    facts.ip_length = (uint16_t)total;
    facts.transport_offset = (uint16_t)(sizeof ethernet + header);
    facts.dont_fragment = ntohs(ip.frag_off) & IP_DF;
    facts.more_fragments = ntohs(ip.frag_off) & IP_MF;
    facts.later_fragment = ntohs(ip.frag_off) & IP_OFFMASK;
    if (facts.later_fragment)
        return facts;
    if (ip.protocol == IPPROTO_ICMP && ip.saddr == frame_router_of(ip.daddr))
        read_routers_icmp(&facts, frame + facts.transport_offset, total - header);
    else
        read_transport(&facts, ip.protocol, frame + facts.transport_offset, total - header);
    return facts;
}
