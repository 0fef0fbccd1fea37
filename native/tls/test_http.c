#include "common/check.h"
#include "tls/http.h"

#include <string.h>

static enum http_part feed_all(const char *text)
{
    struct http_response response = {0};
    return http_feed(&response, text, strlen(text));
}

static void check_every_cut(const char *text)
{
    for (size_t length = strlen(text), cut = 0; cut < length; cut++) {
        struct http_response response = {0};
        CHECK(http_feed(&response, text, cut) < HTTP_COMPLETE);
        CHECK(http_feed(&response, text + cut, length - cut) == HTTP_COMPLETE);
        CHECK(response.status == 400 && response.body_bytes == 16);
        CHECK(strcmp(response.body_start, "a reason\r\nfor it") == 0);
    }
}

static void a_response_completes_at_its_last_byte_wherever_it_is_cut(void)
{
    check_every_cut("HTTP/1.1 400 Bad\r\nCONTENT-length: 16\r\nA: b\r\n\r\na reason\r\nfor it");
    check_every_cut("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
                    "HTTP/1.1 400\r\nTransfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n"
                    "A;note\r\na reason\r\n\r\n6\r\nfor it\r\n0\r\nTrailer: x\r\n\r\n");
}

static void fields_and_bodies_longer_than_the_buffers_are_followed(void)
{
    static char filler[20000];
    memset(filler, 'x', sizeof filler);
    const char start[] = "HTTP/1.1 200 OK\r\nCookie: ", rest[] = "\r\nContent-Length: 20000\r\n\r\n";
    struct http_response response = {0};
    CHECK(http_feed(&response, start, sizeof start - 1) == HTTP_FIELD);
    CHECK(http_feed(&response, filler, sizeof filler) == HTTP_FIELD);
    CHECK(http_feed(&response, rest, sizeof rest - 1) == HTTP_BODY);
    CHECK(http_feed(&response, filler, sizeof filler) == HTTP_COMPLETE);
}

static void a_response_without_a_length_ends_at_its_head_or_with_the_connection(void)
{
    CHECK(feed_all("HTTP/1.1 204 No Content\r\n\r\n") == HTTP_COMPLETE);
    CHECK(feed_all("HTTP/1.0 200 OK\r\n\r\nContent-Length: 0\r\n\r\n") == HTTP_BODY_UNTIL_CLOSE);
}

static void a_false_length_or_another_protocol_is_malformed(void)
{
    CHECK(feed_all("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nab") == HTTP_MALFORMED);
    CHECK(feed_all("HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n") == HTTP_MALFORMED);
    CHECK(feed_all("HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nab\r\n") == HTTP_MALFORMED);
    CHECK(feed_all("220 mail is ready\r\n") == HTTP_MALFORMED);
}

int main(void)
{
    RUN(a_response_completes_at_its_last_byte_wherever_it_is_cut);
    RUN(fields_and_bodies_longer_than_the_buffers_are_followed);
    RUN(a_response_without_a_length_ends_at_its_head_or_with_the_connection);
    RUN(a_false_length_or_another_protocol_is_malformed);
    return 0;
}
