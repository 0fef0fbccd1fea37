#include "command/exchange.h"
#include "common/check.h"
#include "link/random.h"

#include <string.h>

enum { SERVER_PORT = 200, FIRST_PORT = 7, FINISHED = 53, ALERT = 19, HYBRID = 0x11ec };
enum { UP = true, DOWN = false, SYN = 0x02, RST = 0x04, ACK = 0x10, ETHERNET = 14 };

static struct exchange exchange;
static uint8_t port, bytes[4000];
static uint32_t next[2];

static struct progress progress(void)
{
    return exchange_progress(&exchange);
}

static void deliver(int64_t time_ns, bool up, uint8_t flags, uint32_t sequence, size_t length)
{
    size_t headers = exchange.udp ? 28 : 40, total = headers + length;
    /* Of exact length, so that the sanitizer sees any read beyond it. */
    uint8_t *frame = calloc(1, ETHERNET + total), *packet = frame + ETHERNET;
    frame[12] = 0x08, packet[0] = 0x45;
    packet[2] = (uint8_t)(total >> 8), packet[3] = (uint8_t)total, packet[9] = exchange.udp ? 17 : 6;
    packet[21] = up ? port : SERVER_PORT, packet[23] = up ? SERVER_PORT : port;
    for (int i = 0; !exchange.udp && i < 4; i++) {
        packet[24 + i] = (uint8_t)(sequence >> (24 - 8 * i));
        packet[28 + i] = (uint8_t)(next[!up] >> (24 - 8 * i));
        packet[32] = 0x50, packet[33] = flags;
    }
    memcpy(packet + headers, bytes, length);
    exchange_observe(&exchange, &(struct tapped_packet){time_ns, up, frame, ETHERNET + total});
    free(frame);
}

/* Each of these writes into `bytes`, and returns where it ends. */
static size_t record(size_t at, uint8_t type, size_t length)
{
    memset(bytes + at, 0, 5 + length);
    memcpy(bytes + at, (uint8_t[]){type, 3, 3, (uint8_t)(length >> 8), (uint8_t)length}, 5);
    return at + 5 + length;
}

static size_t client_hello(void)
{
    size_t end = record(0, 22, 300);
    bytes[5] = 1;
    return end;
}

static size_t server_hello(size_t at, bool is_retry)
{
    size_t end = record(at, 22, 1200);
    memcpy(bytes + at + 5, "\x02\x00\x04\xac", 4);
    if (is_retry)
        memcpy(bytes + at + 11, "\xcf\x21\xad\x74\xe5\x9a\x61\x11", 8);
    memcpy(bytes + at + 44, "\x13\x02", 2);
    memcpy(bytes + at + 49, "\x00\x2b\x00\x02\x03\x04\x00\x33\x04\x7a\x11\xec", 12);
    return end;
}

static size_t long_packet(size_t at, uint8_t first, size_t length)
{
    size_t header = first == 0xc0 ? 10 : 9;
    memset(bytes + at, 0, header + length);
    bytes[at] = first;
    bytes[at + header - 2] = (uint8_t)(0x40 | length >> 8), bytes[at + header - 1] = (uint8_t)length;
    return at + header + length;
}

static size_t short_packet(size_t at)
{
    memset(bytes + at, 0x41, 30);
    return at + 30;
}

static void send_next(int64_t time_ns, bool up, size_t length)
{
    deliver(time_ns, up, ACK, next[up], length);
    next[up] += (uint32_t)length;
}

static void connect_at(int64_t time_ns, uint8_t from)
{
    port = from;
    next[UP] = 1000, next[DOWN] = UINT32_MAX - 600; /* so that it wraps */
    deliver(time_ns, UP, SYN, next[UP] - 1, 0);
    deliver(time_ns + 1, DOWN, SYN | ACK, next[DOWN] - 1, 0);
    if (!exchange.any_data)
        send_next(time_ns + 2, UP, client_hello());
}

static const struct connection *begin(bool quic)
{
    exchange = (struct exchange){.udp = quic, .server_port = SERVER_PORT};
    port = FIRST_PORT;
    if (!quic)
        connect_at(10, FIRST_PORT);
    return exchange.connections;
}

static void a_response_ends_when_its_last_gap_is_filled_and_not_with_repeats_or_a_farewell(void)
{
    const struct connection *seen = begin(false);
    send_next(20, DOWN, server_hello(0, false));
    uint32_t finished = next[UP];
    send_next(21, UP, record(record(0, 20, 1), 23, FINISHED));
    deliver(22, UP, ACK, finished, 64);
    send_next(23, UP, record(0, 23, 90));
    uint32_t lost = next[DOWN];
    next[DOWN] += 1000;
    send_next(30, DOWN, 1000), send_next(31, DOWN, 1000);
    deliver(40, DOWN, ACK, lost, 1000), deliver(50, DOWN, ACK, lost + 2000, 1000);
    send_next(60, DOWN, record(0, 23, ALERT));
    CHECK(exchange.start_ns == 10 && seen->tcp_ns == 11 && seen->hello_ns == 12);
    CHECK(seen->finished_ns == 21 && seen->request_ns == 23 && progress().response_ns == 40);
    CHECK(seen->group == HYBRID && !seen->hello_retry && !seen->resumed && !seen->client_signed);
    CHECK(seen->cipher == 0x1302 && progress().response_bytes == 3000 + 5 + ALERT);
}

static void early_data_a_second_hello_and_an_alert_are_no_finished(void)
{
    const struct connection *seen = begin(false);
    send_next(13, UP, record(0, 23, FINISHED));
    send_next(20, DOWN, server_hello(0, true));
    send_next(21, UP, record(0, 22, 1500));
    CHECK(seen->hello_retry && !seen->server_hello);
    send_next(30, DOWN, server_hello(record(0, 20, 1), false));
    send_next(31, UP, record(0, 23, ALERT));
    CHECK(seen->group == HYBRID && !seen->finished_ns);
}

static void a_client_with_a_certificate_finishes_after_it_has_signed(void)
{
    const struct connection *seen = begin(false);
    send_next(20, DOWN, server_hello(0, false));
    send_next(21, UP, record(0, 23, 3000));
    send_next(25, UP, record(record(0, 23, 2000), 23, FINISHED));
    send_next(26, UP, record(0, 23, FINISHED));
    CHECK(seen->client_signed && seen->finished_ns == 25 && seen->request_ns == 26);
}

static void the_first_handshake_to_end_counts_from_the_first_packet_of_all(void)
{
    begin(false);
    port = 5;
    deliver(15, UP, ACK, 1, 0); /* left over from another trial */
    connect_at(250, 8);
    send_next(260, DOWN, server_hello(0, false));
    send_next(261, UP, record(0, 23, FINISHED));
    send_next(270, DOWN, record(0, 23, 200)); /* a ticket, which nobody asked for */
    CHECK(exchange.count == 2 && exchange.start_ns == 10 && progress().leader->port == 8);
    CHECK(!progress().request_ns && !progress().response_ns);
}

static void quic_finishes_with_the_last_long_handshake_packet_before_a_short_header(void)
{
    const struct connection *seen = begin(true);
    memset(bytes, 0, sizeof bytes);
    deliver(10, UP, 0, 0, long_packet(0, 0xc0, 1100) + 90); /* filled up with zeros */
    deliver(20, UP, 0, 0, long_packet(long_packet(0, 0xc0, 22), 0xe0, 1100));
    CHECK(!seen->finished_ns);
    deliver(30, UP, 0, 0, long_packet(0, 0xe0, 61));
    deliver(31, UP, 0, 0, long_packet(0, 0xe0, 22));
    deliver(32, UP, 0, 0, short_packet(0));
    deliver(40, DOWN, 0, 0, short_packet(long_packet(0, 0xe0, 22)));
    deliver(50, UP, 0, 0, short_packet(long_packet(0, 0xe0, 61)));
    CHECK(exchange.start_ns == 10 && seen->finished_ns == 30 && seen->request_ns == 32);
    CHECK(progress().response_ns == 40);
}

static const struct connection *begin_any_data(void)
{
    exchange = (struct exchange){.any_data = true, .server_port = SERVER_PORT};
    connect_at(10, FIRST_PORT);
    memset(bytes, 23, sizeof bytes);
    return exchange.connections;
}

static void tls_is_found_in_the_middle_of_a_stream(void)
{
    const struct connection *seen = begin_any_data();
    send_next(12, UP, 8), send_next(20, DOWN, 1);
    CHECK(!seen->hello_ns && progress().last_data_ns == 20);
    send_next(21, UP, client_hello());
    send_next(30, DOWN, server_hello(0, false));
    send_next(31, UP, record(0, 23, FINISHED));
    send_next(40, DOWN, record(0, 23, 90));
    send_next(41, UP, record(0, 23, ALERT));
    CHECK(seen->hello_ns == 21 && seen->finished_ns == 31 && seen->group == HYBRID);
    CHECK(progress().last_data_ns == 40 && !progress().awaits_ack);
}

static void the_last_write_counts_from_when_it_was_sent_again(void)
{
    begin_any_data();
    uint32_t last = next[UP];
    send_next(12, UP, 100);
    CHECK(progress().awaits_ack);
    deliver(250, UP, ACK, last, 100), send_next(260, DOWN, 0);
    CHECK(progress().last_data_ns == 250 && !progress().awaits_ack);
    CHECK(progress().acked_ns == 260);
}

static void a_reset_counts_only_if_no_alert_came_before_it(void)
{
    const struct connection *seen = begin(false);
    deliver(20, DOWN, RST, next[DOWN], 0);
    CHECK(seen->was_reset && !seen->heard);
    begin(false);
    send_next(20, DOWN, record(0, 21, 2)), deliver(21, DOWN, RST, next[DOWN], 0);
    CHECK(!seen->was_reset && seen->heard);
}

enum { CONTROL = 4, CONTROL_ACK = 5, CLIENT_RESET = 7, SERVER_RESET = 8, DATA = 9 };

static size_t openvpn_packet(uint8_t opcode, uint8_t acks, uint8_t id)
{
    size_t length = 10 + (acks ? acks * 4u + 8 : 0) + 4;
    memset(bytes, 0, length);
    bytes[0] = (uint8_t)(opcode << 3), bytes[9] = acks, bytes[length - 1] = id;
    return length;
}

static const struct connection *begin_openvpn(void)
{
    const struct connection *seen = begin(true);
    exchange.openvpn = true;
    send_next(1, DOWN, openvpn_packet(DATA, 0, 0)); /* these two are left over from another trial */
    send_next(2, DOWN, openvpn_packet(CONTROL, 0, 1));
    CHECK(!exchange.count);
    send_next(10, UP, openvpn_packet(CLIENT_RESET, 0, 0));
    send_next(20, UP, openvpn_packet(CLIENT_RESET, 0, 0));
    send_next(21, DOWN, openvpn_packet(SERVER_RESET, 1, 0));
    send_next(22, UP, openvpn_packet(CONTROL, 1, 1));
    return seen;
}

static void openvpn_runs_from_the_first_reset_to_the_first_data_packet(void)
{
    const struct connection *seen = begin_openvpn();
    send_next(30, DOWN, openvpn_packet(CONTROL, 2, 1));
    send_next(31, UP, openvpn_packet(CONTROL, 2, 2));
    send_next(40, DOWN, openvpn_packet(CONTROL, 0, 2));
    send_next(41, DOWN, openvpn_packet(CONTROL_ACK, 3, 9));
    CHECK(!seen->finished_ns);
    send_next(50, UP, openvpn_packet(DATA, 0, 0));
    send_next(60, DOWN, openvpn_packet(CONTROL, 0, 3));
    send_next(70, UP, openvpn_packet(DATA, 0, 0));
    CHECK(exchange.start_ns == 10 && seen->hello_ns == 22);
    CHECK(seen->finished_ns == 40 && seen->request_ns == 50);
}

static void a_control_packet_that_fills_a_gap_is_new_and_a_repeated_or_cut_one_is_not(void)
{
    const struct connection *seen = begin_openvpn();
    send_next(30, DOWN, openvpn_packet(CONTROL, 1, 2));
    send_next(40, DOWN, openvpn_packet(CONTROL, 2, 1));
    send_next(50, DOWN, openvpn_packet(CONTROL, 4, 2));
    for (size_t cut = 1; cut <= 30; cut++)
        send_next(60, DOWN, openvpn_packet(CONTROL, 2, 3) - cut);
    send_next(70, UP, openvpn_packet(DATA, 0, 0));
    CHECK(seen->finished_ns == 40);
}

static void damaged_packets_are_read_within_their_bounds(void)
{
    uint64_t state = 1;
    for (int round = 0; round < 20000; round++) {
        if (round % 100 == 0)
            begin(round % 200);
        size_t length = exchange.udp ? long_packet(0, 0xc0, 60) : server_hello(0, false);
        for (int i = 0; i < 4; i++)
            bytes[random_next(&state) % 64] = (uint8_t)random_next(&state);
        send_next(100 + round, round % 2, random_next(&state) % length);
        exchange.connections->server_hello = false;
    }
    CHECK(exchange.count == 1 && !exchange.overflowed);
}

int main(void)
{
    RUN(a_response_ends_when_its_last_gap_is_filled_and_not_with_repeats_or_a_farewell);
    RUN(early_data_a_second_hello_and_an_alert_are_no_finished);
    RUN(a_client_with_a_certificate_finishes_after_it_has_signed);
    RUN(the_first_handshake_to_end_counts_from_the_first_packet_of_all);
    RUN(quic_finishes_with_the_last_long_handshake_packet_before_a_short_header);
    RUN(tls_is_found_in_the_middle_of_a_stream);
    RUN(the_last_write_counts_from_when_it_was_sent_again);
    RUN(a_reset_counts_only_if_no_alert_came_before_it);
    RUN(openvpn_runs_from_the_first_reset_to_the_first_data_packet);
    RUN(a_control_packet_that_fills_a_gap_is_new_and_a_repeated_or_cut_one_is_not);
    RUN(damaged_packets_are_read_within_their_bounds);
    return 0;
}
