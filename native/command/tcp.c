/* TCP, and any TLS 1.3 in it. A record's type and length are in the clear, and so is the ServerHello. */
#include "command/exchange.h"

#include <string.h>
#include <sys/param.h>

enum { CHANGE_CIPHER = 20, ALERT = 21, HANDSHAKE = 22, SEALED = 23 };
enum { CLIENT_HELLO = 1, SERVER_HELLO = 2, ALERT_BYTES = 2 };
enum { PRE_SHARED_KEY = 41, KEY_SHARE = 51 };

/* A sealed record has its content, one byte for the type, and a tag of 16. */
enum { SEALED_ALERT = ALERT_BYTES + 17, FINISHED_SHA256 = 36 + 17, FINISHED_SHA384 = 52 + 17 };
/* More than a Finished with an empty Certificate and ALPS, and less than any certificate. */
enum { SMALLEST_CERTIFICATE = 200, LONGEST_FLIGHT_RECORDS = 8 };

static size_t number_at(const uint8_t *data)
{
    return (size_t)data[0] << 8 | data[1];
}

static int32_t distance(uint32_t from, uint32_t to)
{
    return (int32_t)(to - from);
}

/* Whether a segment holds nothing but a TLS alert, such as the one that closes a connection. */
static bool is_alert(const struct connection *connection, const struct segment *segment)
{
    if (!connection->hello_ns || segment->length < RECORD_HEADER_BYTES)
        return false;
    size_t length = segment->length - RECORD_HEADER_BYTES;
    return number_at(segment->data + 3) == length &&
           ((segment->data[0] == SEALED && length == SEALED_ALERT) ||
            (segment->data[0] == ALERT && length == ALERT_BYTES));
}

/* TLS may begin in the middle of a stream, but only after an answer, and so with a new segment. */
static bool begins_client_hello(const uint8_t *data, size_t length)
{
    return length > RECORD_HEADER_BYTES && data[0] == HANDSHAKE && data[1] == 3 && data[2] <= 4 &&
           data[RECORD_HEADER_BYTES] == CLIENT_HELLO;
}

static void sent_record(struct connection *connection, size_t length, int64_t time_ns)
{
    if (connection->header[0] != SEALED || !connection->server_hello || length == SEALED_ALERT)
        return;
    if (connection->sealed_records++ == 0) {
        connection->finished_ns = time_ns;
        connection->client_signed = length >= SMALLEST_CERTIFICATE;
    } else if (connection->client_signed && connection->sealed_records <= LONGEST_FLIGHT_RECORDS &&
               (length == FINISHED_SHA256 || length == FINISHED_SHA384)) {
        /* Some libraries give each message a record, and send the certificate before they sign. */
        connection->finished_ns = time_ns;
        connection->request_ns = 0;
        connection->sealed_records = LONGEST_FLIGHT_RECORDS;
    } else if (!connection->request_ns) {
        connection->request_ns = time_ns;
    }
}

/* The tap is ahead of the link, so what the client sends comes in order, with repeats. */
static void sent(struct connection *connection, const struct segment *segment)
{
    int32_t repeated = distance(segment->headers.sequence, connection->next_sent);
    if (repeated < 0 || !segment->length)
        return;
    if (connection->awaits_ack && distance(segment->headers.sequence, connection->data_end) > 0)
        connection->sent_ns = segment->time_ns;
    if ((size_t)repeated >= segment->length)
        return;
    connection->next_sent = segment->headers.sequence + (uint32_t)segment->length;
    if (!is_alert(connection, segment)) {
        connection->sent_ns = segment->time_ns;
        connection->data_end = connection->next_sent;
        connection->awaits_ack = true;
    }
    if (!connection->hello_ns && !repeated && begins_client_hello(segment->data, segment->length))
        connection->hello_ns = segment->time_ns;
    for (size_t at = (size_t)repeated; connection->hello_ns && at < segment->length;) {
        if (connection->body_left) {
            size_t skipped = MIN(connection->body_left, segment->length - at);
            connection->body_left -= skipped;
            at += skipped;
            continue;
        }
        connection->header[connection->header_bytes++] = segment->data[at++];
        if (connection->header_bytes == RECORD_HEADER_BYTES) {
            connection->header_bytes = 0;
            connection->body_left = number_at(connection->header + 3);
            sent_record(connection, connection->body_left, segment->time_ns);
        }
    }
}

/* A ServerHello begins a segment, and names its group early in it, however long its key share. */
static void read_server_hello(struct connection *connection, const uint8_t *data, size_t length)
{
    static const uint8_t retry_random[] = {0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11};
    enum { CHANGE_CIPHER_BYTES = 6, RANDOM_AT = 11, SESSION_AT = 43, SUITE_TO_EXTENSIONS = 5 };
    if (length > CHANGE_CIPHER_BYTES && data[0] == CHANGE_CIPHER)
        data += CHANGE_CIPHER_BYTES, length -= CHANGE_CIPHER_BYTES;
    if (length <= SESSION_AT || data[0] != HANDSHAKE || number_at(data + 1) != 0x0303 ||
        data[RECORD_HEADER_BYTES] != SERVER_HELLO)
        return;
    if (memcmp(data + RANDOM_AT, retry_random, sizeof retry_random) == 0) {
        connection->hello_retry = true;
        return;
    }
    connection->server_hello = true;
    length = MIN(length, RECORD_HEADER_BYTES + 4 + number_at(data + RECORD_HEADER_BYTES + 2));
    size_t at = SESSION_AT + 1u + data[SESSION_AT];
    if (at + 2 <= length)
        connection->cipher = (unsigned)number_at(data + at);
    for (at += SUITE_TO_EXTENSIONS; at + 6 <= length; at += 4 + number_at(data + at + 2)) {
        if (number_at(data + at) == KEY_SHARE)
            connection->group = (unsigned)number_at(data + at + 4);
        connection->resumed |= number_at(data + at) == PRE_SHARED_KEY;
    }
}

static void close_gaps(struct connection *connection)
{
    for (size_t i = 0; i < connection->early_count;) {
        if (distance(connection->next_expected, connection->early[i].start) > 0) {
            i++;
            continue;
        }
        if (distance(connection->next_expected, connection->early[i].end) > 0)
            connection->next_expected = connection->early[i].end;
        connection->early[i] = connection->early[--connection->early_count];
        i = 0;
    }
}

static bool keep_early(struct connection *connection, uint32_t start, uint32_t end)
{
    for (size_t i = 0; i < connection->early_count; i++)
        if (connection->early[i].end == start) {
            connection->early[i].end = end;
            return true;
        }
    if (connection->early_count == MOST_RANGES)
        return false;
    connection->early[connection->early_count].start = start;
    connection->early[connection->early_count++].end = end;
    return true;
}

/* Data counts when the program can read it: not beyond a gap, and not a second time. */
static bool received(struct connection *connection, const struct segment *segment)
{
    uint32_t end = segment->headers.sequence + (uint32_t)segment->length;
    if (!segment->length || distance(connection->next_expected, end) <= 0)
        return true;
    if (connection->hello_ns && !connection->server_hello)
        read_server_hello(connection, segment->data, segment->length);
    if (distance(connection->next_expected, segment->headers.sequence) > 0)
        return keep_early(connection, segment->headers.sequence, end);
    uint32_t start = connection->next_expected;
    connection->next_expected = end;
    close_gaps(connection);
    if (connection->request_ns)
        connection->response_bytes += (size_t)distance(start, connection->next_expected);
    if (!is_alert(connection, segment) || connection->next_expected != end)
        connection->response_ns = segment->time_ns;
    return true;
}

static void note_end(struct connection *connection, const struct segment *segment)
{
    bool resets = segment->headers.reset;
    bool acknowledges = !segment->outgoing && segment->headers.ack &&
                        distance(connection->data_end, segment->headers.acknowledged) >= 0;
    if (connection->awaits_ack && (resets || acknowledges)) {
        connection->awaits_ack = false;
        connection->acked_ns = segment->time_ns;
    }
    connection->was_reset |= resets && !segment->outgoing && !connection->ended;
    connection->ended |=
        resets || is_alert(connection, segment) || (segment->outgoing && segment->headers.fin);
}

bool tcp_observe(struct connection *connection, const struct segment *segment)
{
    bool syn = segment->headers.syn;
    note_end(connection, segment);
    if (syn && segment->outgoing && !connection->sent_ns) {
        connection->next_sent = segment->headers.sequence + 1;
    } else if (syn && !segment->outgoing && !connection->tcp_ns) {
        connection->tcp_ns = segment->time_ns;
        connection->next_expected = segment->headers.sequence + 1;
    } else if (!syn && segment->outgoing) {
        sent(connection, segment);
    } else if (!syn && connection->tcp_ns) {
        return received(connection, segment);
    }
    return true;
}
