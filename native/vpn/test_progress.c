#include "common/check.h"
#include "vpn/progress.h"

#include <string.h>

enum { CONTROL = 4, ACK = 5, CLIENT_RESET = 7, SERVER_RESET = 8, DATA = 9 };
enum { DOWN, UP };

static struct progress progress;

/* The copy is exactly as long as the packet, so that the sanitizer sees any read beyond it. */
static void see_cut(int64_t time, int direction, int opcode, uint8_t acks, uint8_t id, size_t cut)
{
    uint8_t packet[64] = {(uint8_t)(opcode << 3), [9] = acks};
    size_t length = 10 + (acks ? acks * 4u + 8 : 0) + 4;
    packet[length - 1] = id;
    uint8_t *copy = malloc(length - cut);
    CHECK(copy);
    memcpy(copy, packet, length - cut);
    progress_observe(&progress, &(struct datagram){time, direction == UP, copy, length - cut});
    free(copy);
}

static void see(int64_t time, int direction, int opcode, uint8_t acks, uint8_t id)
{
    see_cut(time, direction, opcode, acks, id, 0);
}

static void begin(void)
{
    progress = (struct progress){0};
    see(10, UP, CLIENT_RESET, 0, 0);
    see(20, UP, CLIENT_RESET, 0, 0);
    see(21, DOWN, SERVER_RESET, 1, 0);
    see(22, UP, CONTROL, 1, 1);
}

static void the_timer_runs_from_the_first_reset_to_the_first_data_packet(void)
{
    begin();
    see(30, DOWN, CONTROL, 2, 1);
    see(31, UP, CONTROL, 2, 2);
    see(40, DOWN, CONTROL, 0, 2);
    see(41, DOWN, ACK, 3, 9);
    see(50, UP, DATA, 0, 0);
    see(60, DOWN, CONTROL, 0, 3);
    see(70, DOWN, DATA, 0, 0);
    CHECK(progress.reset_ns == 10 && progress.hello_ns == 22);
    CHECK(progress.control_ns == 40 && progress.data_ns == 50);
}

static void a_packet_that_fills_a_gap_is_new_and_a_repeat_is_not(void)
{
    begin();
    see(30, DOWN, CONTROL, 1, 2);
    see(40, DOWN, CONTROL, 2, 1);
    see(50, DOWN, CONTROL, 4, 2);
    CHECK(progress.control_ns == 40);
}

static void nothing_counts_before_the_reset(void)
{
    progress = (struct progress){0};
    see(1, DOWN, DATA, 0, 0);
    see(2, DOWN, CONTROL, 0, 1);
    see(3, DOWN, CLIENT_RESET, 0, 0);
    CHECK(!progress.reset_ns && !progress.control_ns && !progress.data_ns);
}

static void a_truncated_control_packet_is_ignored(void)
{
    begin();
    for (size_t cut = 1; cut < 30; cut++)
        see_cut(30, DOWN, CONTROL, 2, 1, cut);
    CHECK(!progress.control_ns);
}

int main(void)
{
    RUN(the_timer_runs_from_the_first_reset_to_the_first_data_packet);
    RUN(a_packet_that_fills_a_gap_is_new_and_a_repeat_is_not);
    RUN(nothing_counts_before_the_reset);
    RUN(a_truncated_control_packet_is_ignored);
    return 0;
}
