#include "command/tap.h"

#include "common/buffer.h"
#include "common/clock.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int tap_open(const char *interface)
{
    /* Only a tap on every protocol sees what is sent. */
    struct sockaddr_ll where = {.sll_family = AF_PACKET,
                                .sll_protocol = htons(ETH_P_ALL),
                                .sll_ifindex = (int)if_nametoindex(interface)};
    int tap = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;
    if (tap < 0)
        return -1;
    enlarge_receive_buffer(tap);
    if (where.sll_ifindex && tap_pause(tap) &&
        !setsockopt(tap, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on) &&
        !bind(tap, (struct sockaddr *)&where, sizeof where))
        return tap;
    close(tap);
    return -1;
}

/* The kernel's count starts again with each call. */
static bool none_dropped(int tap)
{
    struct tpacket_stats counts;
    socklen_t size = sizeof counts;
    return !getsockopt(tap, SOL_PACKET, PACKET_STATISTICS, &counts, &size) && !counts.tp_drops;
}

static bool set_filter(int tap, struct sock_filter *code, size_t instructions)
{
    struct sock_fprog filter = {(unsigned short)instructions, code};
    if (setsockopt(tap, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter))
        return false;
    while (recv(tap, NULL, 0, 0) >= 0)
        ;
    none_dropped(tap);
    return true;
}

/* Keeps the frames that have either of two words, each at its offset. */
static bool keep_either(int tap, uint32_t one_at, uint32_t one, uint32_t other_at, uint32_t other)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, one_at),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, one, 2, 0),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, other_at),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, other, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT16_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    return set_filter(tap, code, sizeof code / sizeof *code);
}

bool tap_watch(int tap, struct sockaddr_in client, struct sockaddr_in server)
{
    /* No packet in the testbed has IP options. */
    enum { SOURCE_AT = ETH_HLEN + 12, DESTINATION_AT = ETH_HLEN + 16, PORTS_AT = ETH_HLEN + 20 };
    uint32_t address = ntohl(server.sin_addr.s_addr);
    uint32_t own = ntohs(client.sin_port), other = ntohs(server.sin_port);
    return own ? keep_either(tap, PORTS_AT, own << 16 | other, PORTS_AT, other << 16 | own)
               : keep_either(tap, SOURCE_AT, address, DESTINATION_AT, address);
}

bool tap_pause(int tap)
{
    return set_filter(tap, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0), 1);
}

bool tap_drain(int tap, void (*observe)(void *context, const struct tapped_packet *packet),
               void *context)
{
    int64_t offset_ns = wall_clock_offset_ns(0);
    for (;;) {
        uint8_t packet[UINT16_MAX];
        struct sockaddr_ll origin;
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct timespec))];
        struct msghdr message = {.msg_name = &origin,
                                 .msg_namelen = sizeof origin,
                                 .msg_iov = &(struct iovec){packet, sizeof packet},
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof control};
        ssize_t length = recvmsg(tap, &message, 0);
        if (length < 0)
            return errno == EAGAIN && none_dropped(tap);
        struct cmsghdr *stamp = CMSG_FIRSTHDR(&message);
        if (!stamp)
            return false;
        struct timespec time;
        memcpy(&time, CMSG_DATA(stamp), sizeof time);
        observe(context, &(struct tapped_packet){
                             .time_ns = time.tv_sec * NS_PER_S + time.tv_nsec - offset_ns,
                             .outgoing = origin.sll_pkttype == PACKET_OUTGOING,
                             .data = packet,
                             .length = (size_t)length,
                         });
    }
}
