#include "common/check.h"
#include "tls/http.h"

#include <string.h>

static enum http_state feed_all(const char *text)
{
    struct http_response response = {0};
    return http_feed(&response, text, strlen(text));
}

static void a_response_completes_at_its_last_byte_wherever_it_is_cut(void)
{
    const char text[] = "HTTP/1.1 400 Bad Request\r\nCONTENT-length: 6\r\nA: b\r\n\r\nreason";
    const size_t length = sizeof text - 1;
    for (size_t cut = 0; cut < length; cut++) {
        struct http_response response = {0};
        CHECK(http_feed(&response, text, cut) == HTTP_PARTIAL);
        CHECK(http_feed(&response, text + cut, length - cut) == HTTP_COMPLETE);
        CHECK(response.status == 400 && response.content_length == 6);
        CHECK(strcmp(response.body_start, "reason") == 0);
    }
}

static void a_body_longer_than_the_buffers_is_counted(void)
{
    static char text[20000];
    memset(text, 'x', sizeof text);
    const char head[] = "HTTP/1.1 200 OK\r\nContent-Length: 39958\r\n\r\n";
    memcpy(text, head, sizeof head - 1);
    struct http_response response = {0};
    CHECK(http_feed(&response, text, sizeof text) == HTTP_PARTIAL);
    CHECK(http_feed(&response, text, sizeof text) == HTTP_COMPLETE);
}

static void a_response_without_a_true_length_is_malformed(void)
{
    CHECK(feed_all("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n") == HTTP_COMPLETE);
    CHECK(feed_all("HTTP/1.1 200 OK\r\n\r\nContent-Length: 0") == HTTP_MALFORMED);
    CHECK(feed_all("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nab") == HTTP_MALFORMED);
    CHECK(feed_all("HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n") == HTTP_MALFORMED);
    CHECK(feed_all("SSH-2.0\r\nContent-Length: 0\r\n\r\n") == HTTP_MALFORMED);
}

static void an_endless_head_is_malformed(void)
{
    static char text[5000];
    memset(text, 'x', sizeof text - 1);
    CHECK(feed_all(text) == HTTP_MALFORMED);
}

int main(void)
{
    RUN(a_response_completes_at_its_last_byte_wherever_it_is_cut);
    RUN(a_body_longer_than_the_buffers_is_counted);
    RUN(a_response_without_a_true_length_is_malformed);
    RUN(an_endless_head_is_malformed);
    return 0;
}
