#include "link/wire.h"

#include "common/clock.h"

#include <arpa/inet.h>
#include <err.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>

/* A ring, because without privilege a socket's buffer cannot be raised above a hundred frames. */
#define RING_BYTES (32u << 20)
#define BLOCK_BYTES (1u << 17)
#define SLOT_OVERHEAD 128

static void set_option(int fd, int name, const void *value, socklen_t size)
{
    if (setsockopt(fd, SOL_PACKET, name, value, size) != 0)
        err(1, "cannot set packet socket option %d", name);
}

void wire_open(struct wire *wire, size_t mtu)
{
    *wire = (struct wire){.fd = socket(AF_PACKET, SOCK_RAW, htons(ETH_P_ALL)), .slot_bytes = 2048};
    if (wire->fd < 0)
        err(1, "cannot open a packet socket");
    while (wire->slot_bytes < mtu + SLOT_OVERHEAD)
        wire->slot_bytes *= 2;
    wire->slots = RING_BYTES / wire->slot_bytes;

    const int version = TPACKET_V2, on = 1;
    const struct tpacket_req ring = {.tp_block_size = BLOCK_BYTES,
                                     .tp_block_nr = RING_BYTES / BLOCK_BYTES,
                                     .tp_frame_size = (unsigned)wire->slot_bytes,
                                     .tp_frame_nr = (unsigned)wire->slots};
    set_option(wire->fd, PACKET_VERSION, &version, sizeof version);
    set_option(wire->fd, PACKET_QDISC_BYPASS, &on, sizeof on);
    set_option(wire->fd, PACKET_RX_RING, &ring, sizeof ring);
    wire->ring = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, wire->fd, 0);
    if (wire->ring == MAP_FAILED)
        err(1, "cannot map the packet ring");
}

static struct tpacket2_hdr *next_slot(const struct wire *wire)
{
    return (struct tpacket2_hdr *)(wire->ring + wire->next * wire->slot_bytes);
}

bool wire_has_frame(const struct wire *wire)
{
    return __atomic_load_n(&next_slot(wire)->tp_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER;
}

void wire_drain(struct wire *wire, struct emulator *emulator)
{
    int64_t offset_ns = wall_clock_offset_ns(5 * NS_PER_US);
    for (; wire_has_frame(wire); wire->next = (wire->next + 1) % wire->slots) {
        struct tpacket2_hdr *slot = next_slot(wire);
        const uint8_t *start = (const uint8_t *)slot;
        const struct sockaddr_ll *from = (const void *)(start + TPACKET_ALIGN(sizeof *slot));
        int64_t arrival_ns = slot->tp_sec * NS_PER_S + slot->tp_nsec - offset_ns, now = now_ns();
        if (slot->tp_snaplen < slot->tp_len)
            errx(1, "a frame of %u bytes is above the MTU; an offload must be on", slot->tp_len);
        const uint8_t *frame = start + slot->tp_mac;
        emulator_overhear(emulator, from->sll_ifindex, frame, slot->tp_len, arrival_ns);
        if (from->sll_pkttype != PACKET_OUTGOING)
            emulator_receive(emulator, from->sll_ifindex, frame, slot->tp_len, MIN(arrival_ns, now));
        __atomic_store_n(&slot->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
    }
}

void wire_transmit(void *context, int interface, const uint8_t *frame, size_t length)
{
    struct wire *wire = context;
    struct sockaddr_ll to = {.sll_family = AF_PACKET, .sll_ifindex = interface};
    if (length >= ETH_HLEN)
        memcpy(&to.sll_protocol, frame + 2 * ETH_ALEN, sizeof to.sll_protocol);
    if (sendto(wire->fd, frame, length, 0, (const struct sockaddr *)&to, sizeof to) < 0)
        wire->missed++;
}

int64_t wire_missed(struct wire *wire)
{
    struct tpacket_stats stats;
    socklen_t size = sizeof stats;
    if (getsockopt(wire->fd, SOL_PACKET, PACKET_STATISTICS, &stats, &size) != 0)
        err(1, "cannot read the packet socket's counters");
    return wire->missed += stats.tp_drops;
}
