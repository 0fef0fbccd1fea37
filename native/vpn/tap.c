#include "vpn/tap.h"

#include "common/clock.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define SNAP_BYTES 160
#define UDP_HEADER_BYTES 8

int tap_open(const char *interface)
{
    /* Only a tap on every protocol sees what is sent. */
    struct sockaddr_ll where = {.sll_family = AF_PACKET,
                                .sll_protocol = htons(ETH_P_ALL),
                                .sll_ifindex = (int)if_nametoindex(interface)};
    int tap = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;
    if (tap < 0)
        return -1;
    if (where.sll_ifindex && tap_follow(tap, 0) &&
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

bool tap_follow(int tap, uint16_t port)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 9),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, IPPROTO_UDP, 0, 8),
        BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_PKTTYPE)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 0, 2),
        BPF_STMT(BPF_LD | BPF_H | BPF_IND, 0), /* the source port of what leaves */
        BPF_STMT(BPF_JMP | BPF_JA, 1),
        BPF_STMT(BPF_LD | BPF_H | BPF_IND, 2), /* the destination port of what arrives */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, port, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, port ? SNAP_BYTES : 0),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
    if (setsockopt(tap, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter))
        return false;
    while (recv(tap, NULL, 0, 0) >= 0)
        ;
    none_dropped(tap);
    return true;
}

/* The kernel stamps packets with the wall clock. The tightest of three readings gives its offset,
 * because a thread may be preempted between any two. */
static int64_t wall_clock_offset_ns(void)
{
    int64_t offset = 0, tightest = INT64_MAX;
    for (int i = 0; i < 3; i++) {
        int64_t before = now_ns(), wall = clock_ns(CLOCK_REALTIME), gap = now_ns() - before;
        if (gap < tightest) {
            tightest = gap;
            offset = wall - before - gap / 2;
        }
    }
    return offset;
}

bool tap_read(int tap, struct progress *progress)
{
    int64_t offset_ns = wall_clock_offset_ns();
    for (;;) {
        uint8_t packet[SNAP_BYTES];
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
        size_t headers = (packet[0] & 0x0fu) * 4 + UDP_HEADER_BYTES;
        if (!stamp || (size_t)length < headers)
            return false;
        struct timespec time;
        memcpy(&time, CMSG_DATA(stamp), sizeof time);
        progress_observe(progress, &(struct datagram){
                                       .time_ns = time.tv_sec * NS_PER_S + time.tv_nsec - offset_ns,
                                       .from_client = origin.sll_pkttype == PACKET_OUTGOING,
                                       .payload = packet + headers,
                                       .length = (size_t)length - headers,
                                   });
    }
}
