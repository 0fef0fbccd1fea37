#include "link/random.h"
#include "link/test_rig.h"

#include <arpa/inet.h>

static void each_flow_has_its_own_state_and_leftovers_take_no_draws(void)
{
    set_up();
    command("open\tport=7\tquiet_ns=0\tseed=1\tlanes=0:1:0");
    command("open\tport=8\tquiet_ns=0\tseed=1\tlanes=0:1:0");
    offer(CLIENT_SIDE, 7, ACK, 1), offer(CLIENT_SIDE, 9, ACK, 1), offer(CLIENT_SIDE, 8, ACK, 1);
    offer(CLIENT_SIDE, 7, ACK, 2), offer(SERVER_SIDE, 7, ACK, 2), offer(SERVER_SIDE, 7, ACK, 4);
    run_until(5);
    CHECK(sent[SERVER_SIDE] == 1);
    run_until(9);
    CHECK(sent[SERVER_SIDE] == 3 && sent[CLIENT_SIDE] == 2);
    CHECK(strstr(command("close\tport=7\tend_ns=3000000"),
                 "packets_up=2\tdrops_up=1\tbytes_up=200\tpackets_down=1\tdrops_down=0"));
    CHECK(strstr(command("close\tport=8\tend_ns=3000000"), "packets_up=1\tdrops_up=0"));
    tear_down();
}

static void a_flow_is_an_address_and_an_optional_port(void)
{
    set_up();
    command("open\tport=7\taddress=0.0.0.1\tquiet_ns=0");
    command("open\tport=8\taddress=0.0.0.2\tany_port=1\tquiet_ns=0\tseed=1\tlanes=0:1:0");
    offer_from(1, CLIENT_SIDE, 7, SYN), offer_from(1, CLIENT_SIDE, 8, SYN);
    offer_from(2, CLIENT_SIDE, 7, SYN), offer_from(2, SERVER_SIDE, 7, ACK);
    offer_from(2, CLIENT_SIDE, 9, SYN);
    /* Left over from the address's last trial. */
    offer_from(2, CLIENT_SIDE, 5, ACK), offer_from(2, SERVER_SIDE, 5, ACK);
    CHECK(strstr(command("close\tport=7\tend_ns=1"), "packets_up=1\tdrops_up=0"));
    const char *record = command("close\tport=8\tend_ns=1\tclient_port=9");
    CHECK(strstr(record, "packets_up=2\tdrops_up=1\tbytes_up=200\tpackets_down=1\t"));
    CHECK(strchr(record, ' ') && strchr(record, ' ') == strrchr(record, ' '));
    CHECK(strcmp(command("open\tport=7\tany_port=1\tquiet_ns=0"), "error\n") == 0);
    tear_down();
}

static void a_pattern_loses_the_chosen_packets_of_each_direction_and_counts_them(void)
{
    set_up();
    command("open\tport=7\tquiet_ns=0\tseed=1\tlanes=0:0:0\tpattern_link=0\tup=101\tdown=01");
    for (int time_ms = 1; time_ms <= 5; time_ms++)
        offer(CLIENT_SIDE, 7, ACK, time_ms), offer(SERVER_SIDE, 7, ACK, time_ms + 1);
    CHECK(strstr(command("close\tport=7\tend_ns=5000000\tmark_ns=2000000"),
                 "\tlost_up=1 3 \toffered_up=5\tmarked_up=2"
                 "\tlost_down=2 \toffered_down=4\tmarked_down=1\n"));
    CHECK(strcmp(command("open\tport=7\tquiet_ns=0\tpattern_link=0\tup=1\tdown=1"), "error\n") == 0);
    CHECK(strcmp(command("open\tport=7\tquiet_ns=0\tseed=1\tlanes=0:0:0\tpattern_link=0\tup=1\tdown=2"),
                 "error\n") == 0);
    tear_down();
}

static void flows_without_lanes_share_the_link(void)
{
    set_up();
    command("share\tseed=1\tlanes=0:1:-1");
    command("open\tport=7\tquiet_ns=0"), command("open\tport=8\tquiet_ns=0");
    offer(CLIENT_SIDE, 7, ACK, 1), offer(CLIENT_SIDE, 8, ACK, 1);
    CHECK(strstr(command("close\tport=7\tend_ns=3000000"), "drops_up=0"));
    CHECK(strstr(command("close\tport=8\tend_ns=3000000"), "drops_up=1"));
    run_until(9);
    CHECK(sent[SERVER_SIDE] == 1);
    tear_down();
}

static void a_closed_lane_is_emptied_but_its_reset_arrives(void)
{
    set_up();
    command("open\tport=7\tquiet_ns=0\tseed=1\tlanes=0:1:0");
    offer(CLIENT_SIDE, 7, ACK, 1), offer(CLIENT_SIDE, 7, RESET, 1);
    CHECK(strstr(command("close\tport=7\tend_ns=3000000"), "packets_up=1\tdrops_up=0"));
    run_until(1);
    CHECK(sent[SERVER_SIDE] == 1);
    run_until(9);
    CHECK(sent[SERVER_SIDE] == 1);
    tear_down();
}

static void offer_bare_ack(int host, int port)
{
    uint8_t frame[FRAME_BYTES];
    make_frame(frame, SERVER_SIDE, port, ACK);
    frame[17] = 40, frame[33] = (uint8_t)host;
    emulator_receive(emulator, SERVER_SIDE, frame, 54, 0);
}

static void the_answer_to_a_reset_arrives_until_that_client_uses_the_port_again(void)
{
    set_up();
    command("open\tport=7\tquiet_ns=0\tseed=1\tlanes=0:0:0");
    offer_from(1, CLIENT_SIDE, 7, RESET), offer_bare_ack(1, 7), run_until(0);
    CHECK(sent[CLIENT_SIDE] == 1);
    offer_bare_ack(2, 7), offer_from(1, SERVER_SIDE, 7, ACK);
    offer_from(1, CLIENT_SIDE, 7, SYN), offer_bare_ack(1, 7), run_until(0);
    CHECK(sent[CLIENT_SIDE] == 1);
    CHECK(strstr(command("close\tport=7\tend_ns=1"), "packets_down=3"));
    tear_down();
}

static void a_flow_sleeps_once_its_ends_have_had_time_to_compute(void)
{
    set_up();
    command("open\tport=7\tquiet_ns=3000000\tseed=1\tlanes=0:1:0");
    run_until(50), offer(CLIENT_SIDE, 7, ACK, 50), run_until(54), run_until(55), run_until(57);
    CHECK(strcmp(news(), "") == 0);
    run_until(58);
    CHECK(strcmp(news(), "asleep\tport=7\n") == 0);
    offer(CLIENT_SIDE, 7, ACK, 300);
    CHECK(strcmp(news(), "") == 0);
    offer(CLIENT_SIDE, 7, ACK, 700);
    CHECK(strcmp(news(), "awake\tport=7\n") == 0);
    tear_down();
}

static void a_flow_needs_no_time_to_compute_after_its_syn(void)
{
    set_up();
    command("open\tport=7\tquiet_ns=9000000\tseed=1\tlanes=0:1:0");
    offer(CLIENT_SIDE, 7, SYN, 50), run_until(55);
    CHECK(strcmp(news(), "") == 0);
    run_until(56);
    CHECK(strcmp(news(), "asleep\tport=7\n") == 0);
    tear_down();
}

static void check_wait_of_a_sleeper(const char *young, int64_t sent_ms, const char *held)
{
    set_up();
    command("open\tport=7\tquiet_ns=1");
    offer(CLIENT_SIDE, 7, ACK, 1), run_until(1), run_until(2);
    command(young);
    offer(CLIENT_SIDE, 7, ACK, 1000), run_until(sent_ms - 1);
    CHECK(sent[SERVER_SIDE] == 1);
    run_until(sent_ms);
    CHECK(sent[SERVER_SIDE] == 2);
    CHECK(strstr(command("close\tport=7\tend_ns=2000000000"), held));
    tear_down();
}

static void a_sleeper_gives_way_to_a_young_flow_for_at_most_2_percent_of_its_age(void)
{
    check_wait_of_a_sleeper("open\tport=8\tquiet_ns=1\tprotected_ns=1020000000", 1020,
                            "held_ns=20000000\t");
    check_wait_of_a_sleeper("open\tport=8\tquiet_ns=1\tprotected_ns=1021000000", 1000, "held_ns=0\t");
}

static void fragments_belong_to_the_flow_of_the_first(void)
{
    set_up();
    command("open\tport=7\tquiet_ns=0");
    uint8_t frame[FRAME_BYTES];
    make_frame(frame, CLIENT_SIDE, 7, ACK), frame[20] = 0x20;
    emulator_receive(emulator, CLIENT_SIDE, frame, sizeof frame, 1);
    make_frame(frame, CLIENT_SIDE, 99, ACK), frame[21] = 8;
    emulator_receive(emulator, CLIENT_SIDE, frame, sizeof frame, 1);
    CHECK(strstr(command("close\tport=7\tend_ns=9"), "packets_up=2"));
    tear_down();
}

static void mutate(uint8_t *bytes, size_t length, uint64_t *random, const char *alphabet)
{
    for (uint64_t edits = random_next(random) % 4; edits > 0 && length; edits--) {
        uint64_t draw = random_next(random);
        bytes[random_next(random) % length] =
            alphabet ? (uint8_t)alphabet[draw % strlen(alphabet)] : (uint8_t)draw;
    }
}

static void mutated_commands_and_frames_get_one_answer_and_crash_nothing(void)
{
    static const char *const seeds[] = {
        "open\tport=7\tquiet_ns=1000\tseed=1\tlanes=0:1:0,0:2:-1", "close\tport=7\tend_ns=99999999999",
        "share\tseed=1\tlanes=0:1:-1", SHAPE "\tdrop_first=1\tdrop_last=2", "stats"};
    set_up();
    uint64_t random = 1;
    for (int64_t round = 0; round < 50000; round++) {
        char *line = strdup(seeds[random_next(&random) % 5]);
        mutate((uint8_t *)line, strlen(line), &random, "0123456789-:,=\te.");
        news();
        const char *answer = command(line);
        CHECK(strchr(answer, '\n') == answer + strlen(answer) - 1);
        free(line);

        /* On the heap and of exact length, so that a read past its end is caught. */
        uint8_t whole[FRAME_BYTES];
        int side = round % 2 ? CLIENT_SIDE : SERVER_SIDE;
        size_t length = 1 + random_next(&random) % FRAME_BYTES;
        make_frame(whole, side, 7, ACK), whole[17] = (uint8_t)(length - 14);
        mutate(whole + 12, 36, &random, NULL);
        uint8_t *frame = memcpy(malloc(length), whole, length);
        emulator_receive(emulator, side, frame, length, round * NS_PER_MS);
        free(frame);
        run_until(round);
    }
    CHECK(sent[CLIENT_SIDE] > 1000 && sent[SERVER_SIDE] > 1000);
    tear_down();
}

static void a_tapped_interface_is_captured_and_not_forwarded(void)
{
    set_up();
    char *captured;
    size_t length;
    emulator->capture.file = open_memstream(&captured, &length);
    CHECK(strcmp(command("tap\tinterface=5"), "ok\n") == 0);
    uint8_t frame[FRAME_BYTES];
    make_frame(frame, CLIENT_SIDE, 7, ACK);
    for (int interface = 5; interface <= 6; interface++) {
        emulator_overhear(emulator, interface, frame, sizeof frame, 0);
        emulator_receive(emulator, interface, frame, sizeof frame, 0);
    }
    CHECK(emulator->schedule.count == 0);
    tear_down();
    CHECK(length > FRAME_BYTES && length < 2 * FRAME_BYTES);
    free(captured);
}

static int occurrences(const char *data, size_t length, const char *text)
{
    int count = 0;
    for (size_t i = 0; i + strlen(text) <= length; i++)
        count += memcmp(data + i, text, strlen(text)) == 0;
    return count;
}

static void a_label_is_on_its_clients_frames_until_the_port_gets_another(void)
{
    set_up();
    char *captured, line[100], address[INET_ADDRSTRLEN];
    size_t length;
    emulator->capture.file = open_memstream(&captured, &length);
    uint8_t frame[FRAME_BYTES], other[FRAME_BYTES];
    make_frame(frame, CLIENT_SIDE, 7, ACK);
    make_frame(other, CLIENT_SIDE, 8, ACK);
    struct frame_facts facts = frame_read(frame, sizeof frame);
    inet_ntop(AF_INET, &facts.source, address, sizeof address);
    for (int trial = 1; trial <= 2; trial++) {
        snprintf(line, sizeof line, "label\taddress=%s\tport=7\ttext=trial=%d role=x", address,
                 trial);
        CHECK(strcmp(command(line), "ok\n") == 0);
        for (int i = 0; i <= trial; i++) {
            capture_write(&emulator->capture, 0, frame, sizeof frame, "lost");
            capture_write(&emulator->capture, 0, other, sizeof other, NULL);
        }
    }
    tear_down();
    CHECK(occurrences(captured, length, "role=x") == 2);
    CHECK(occurrences(captured, length, "trial=1") == 1 + 2);
    CHECK(occurrences(captured, length, "trial=2") == 1 + 3);
    free(captured);
}

int main(void)
{
    RUN(each_flow_has_its_own_state_and_leftovers_take_no_draws);
    RUN(a_flow_is_an_address_and_an_optional_port);
    RUN(a_pattern_loses_the_chosen_packets_of_each_direction_and_counts_them);
    RUN(flows_without_lanes_share_the_link);
    RUN(a_closed_lane_is_emptied_but_its_reset_arrives);
    RUN(the_answer_to_a_reset_arrives_until_that_client_uses_the_port_again);
    RUN(a_flow_sleeps_once_its_ends_have_had_time_to_compute);
    RUN(a_flow_needs_no_time_to_compute_after_its_syn);
    RUN(a_sleeper_gives_way_to_a_young_flow_for_at_most_2_percent_of_its_age);
    RUN(fragments_belong_to_the_flow_of_the_first);
    RUN(a_tapped_interface_is_captured_and_not_forwarded);
    RUN(a_label_is_on_its_clients_frames_until_the_port_gets_another);
    RUN(mutated_commands_and_frames_get_one_answer_and_crash_nothing);
    return 0;
}
