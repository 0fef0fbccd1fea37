#include "link/test_rig.h"

#define WITH_FAULTS SHAPE "\tdrop_first=0\tdrop_last=0\t"

static void an_outage_takes_both_directions_and_the_record_has_the_gaps(void)
{
    set_up();
    command(WITH_FAULTS "outage_share=1\toutage_ns=1000000");
    command("open\tport=7\tquiet_ns=0\tseed=1\tlanes=0:2:2\tpattern_link=0\tup=\tdown="
            "\tfirst_outage_ns=3000000");
    offer(CLIENT_SIDE, 7, ACK, 10), offer(SERVER_SIDE, 7, ACK, 12), offer(SERVER_SIDE, 7, ACK, 12);
    offer(SERVER_SIDE, 7, ACK, 13), offer(CLIENT_SIDE, 7, ACK, 15);
    CHECK(strstr(command("close\tport=7\tend_ns=99000000"),
                 "\tgaps=0 2000 1 -999 -2000 \tlost_up=2 \toffered_up=2\tmarked_up=2\tlost_down=3 "));
    tear_down();
}

static void offer_hello(int port, uint8_t hello_bytes)
{
    uint8_t frame[FRAME_BYTES];
    make_frame(frame, CLIENT_SIDE, port, ACK);
    memcpy(frame + 54, (uint8_t[]){0x16, 3, 1, 0, hello_bytes + 4, 1, 0, 0, hello_bytes, 3, 3}, 11);
    emulator_receive(emulator, CLIENT_SIDE, frame, sizeof frame, 0);
}

static void the_middlebox_judges_a_connection_by_its_first_hello_until_the_next_syn(void)
{
    const uint8_t room = FRAME_BYTES - 54 - 9;
    set_up();
    command(WITH_FAULTS "middlebox=1"), command("share\tseed=1\tlanes=0:2:2");
    offer_hello(7, room), offer_hello(7, room + 1), run_until(9);
    CHECK(sent[SERVER_SIDE] == 2);
    offer_hello(8, room + 1), offer_hello(8, room), offer(CLIENT_SIDE, 8, ACK, 0), run_until(9);
    CHECK(sent[SERVER_SIDE] == 2 && sent[CLIENT_SIDE] == 0);
    offer(CLIENT_SIDE, 8, SYN, 0), offer_hello(8, room), run_until(9);
    CHECK(sent[SERVER_SIDE] == 4);
    tear_down();
}

static void a_forged_reset_reaches_both_ends_and_counts_as_no_packet(void)
{
    set_up();
    command(WITH_FAULTS "middlebox=2"), command("open\tport=7\tquiet_ns=0\tseed=1\tlanes=0:2:2");
    offer_hello(7, 200), run_until(5);
    CHECK(sent[SERVER_SIDE] == 1 && sent[CLIENT_SIDE] == 1);
    const char *record = command("close\tport=7\tend_ns=9000000");
    CHECK(strstr(record, "drops_up=1\tbytes_up=100\tpackets_down=0"));
    CHECK(strstr(record, "=0,0,0,1,7,100,46,1,0,22,0 0,5000000,1,1,0,54,0,1,0,0,2 \n"));
    tear_down();
}

static void a_quic_hello_is_whole_only_if_its_frames_leave_no_hole(void)
{
    /* An Initial with a one-byte number, then the hello's last two bytes, PING, and its first four. */
    uint8_t datagram[39] = {0xc0, 0, 0, 0, 1, 0, 0, 0, 30, 0, 6, 4, 2, 3, 3, 1, 6, 0, 4, 1, 0, 0, 2};
    CHECK(hello_in(datagram, sizeof datagram, false) == HELLO_WHOLE);
    datagram[11] = 5;
    CHECK(hello_in(datagram, sizeof datagram, false) == HELLO_CUT);
    memset(datagram + 10, 1, 13);
    CHECK(hello_in(datagram, sizeof datagram, false) == HELLO_ABSENT);
}

int main(void)
{
    RUN(an_outage_takes_both_directions_and_the_record_has_the_gaps);
    RUN(the_middlebox_judges_a_connection_by_its_first_hello_until_the_next_syn);
    RUN(a_forged_reset_reaches_both_ends_and_counts_as_no_packet);
    RUN(a_quic_hello_is_whole_only_if_its_frames_leave_no_hole);
    return 0;
}
