#include "common/check.h"
#include "quic/http3.h"

#include <string.h>

/* HEADERS with status 400, a frame of an unknown type, and a body in two DATA frames. */
static const uint8_t refusal[] = {1, 8, 0, 0, 0x5f, 0x0a, 3, '4',  '0', '0', 0x40, 0x21,
                                  1, 9, 0, 2, 'n',  'o',  0, 0x40, 2,   'p', 'e'};

static void a_response_reads_the_same_wherever_it_is_cut(void)
{
    for (size_t cut = 0; cut <= sizeof refusal; cut++) {
        struct http3_response response = {0};
        http3_feed(&response, refusal, cut);
        http3_feed(&response, refusal + cut, sizeof refusal - cut);
        CHECK(http3_status(&response) == 400);
        CHECK(response.body_bytes == 4 && strcmp(response.body_start, "nope") == 0);
    }
}

static void a_stream_that_ends_inside_a_frame_has_no_status(void)
{
    const size_t ends[] = {0, 1, 5, 11, sizeof refusal - 3, sizeof refusal - 1};
    for (size_t i = 0; i < sizeof ends / sizeof *ends; i++) {
        struct http3_response response = {0};
        http3_feed(&response, refusal, ends[i]);
        CHECK(http3_status(&response) == 0);
    }
}

static void a_body_longer_than_the_buffers_is_counted(void)
{
    static const uint8_t head[] = {1, 3, 0, 0, 0xd9, 0, 0x80, 1, 0, 0}, body[1 << 15];
    struct http3_response response = {0};
    http3_feed(&response, head, sizeof head);
    http3_feed(&response, body, sizeof body);
    http3_feed(&response, body, sizeof body);
    CHECK(http3_status(&response) == 200 && response.body_bytes == 1 << 16);
}

static void a_request_takes_any_valid_host_name(void)
{
    uint8_t frame[HTTP3_REQUEST_MAX];
    const uint8_t expected[] = {1, 0x40, 11, 0, 0, 0xd1, 0xd7, 0x50, 1, 'h', 0x51, 2, '/', '0'};
    CHECK(http3_request(frame, "h", "/0") == sizeof expected);
    CHECK(memcmp(frame, expected, sizeof expected) == 0);

    char host[255] = {0};
    memset(host, 'h', 253);
    CHECK(http3_request(frame, host, "/0") == sizeof expected + 253);
    CHECK(frame[1] == 0x41 && frame[2] == 8 && frame[8] == 127 && frame[9] == 126);
    host[253] = 'h';
    CHECK(http3_request(frame, host, "/0") == 0);
}

int main(void)
{
    RUN(a_response_reads_the_same_wherever_it_is_cut);
    RUN(a_stream_that_ends_inside_a_frame_has_no_status);
    RUN(a_body_longer_than_the_buffers_is_counted);
    RUN(a_request_takes_any_valid_host_name);
    return 0;
}
