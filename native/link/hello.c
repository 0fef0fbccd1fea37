#include "link/hello.h"

#include "common/reader.h"
#include "link/initial.h"

#include <string.h>
#include <sys/param.h>

enum { RECORD_HEADER = 5, MESSAGE_HEADER = 4, CLIENT_HELLO = 1 };
enum { PADDING_FRAME = 0, PING_FRAME = 1, CRYPTO_FRAME = 6 };
#define DATAGRAM_MAX 9000

static size_t message_length(const uint8_t *message)
{
    return MESSAGE_HEADER + (size_t)(message[1] << 16 | message[2] << 8 | message[3]);
}

/* A handshake record's header, the hello's header and its version, as far as there are bytes. */
static bool starts_hello(const uint8_t *data, size_t length)
{
    static const int start[] = {0x16, 3, -1, -1, -1, CLIENT_HELLO, 0, -1, -1, 3, 3};
    for (size_t i = 0; i < MIN(length, sizeof start / sizeof *start); i++)
        if (start[i] >= 0 && data[i] != start[i])
            return false;
    return true;
}

static enum hello in_record(const uint8_t *data, size_t length, bool tcp)
{
    const size_t recognisable = RECORD_HEADER + MESSAGE_HEADER + 2;
    if (length < recognisable)
        return tcp && starts_hello(data, length) ? HELLO_CUT : HELLO_ABSENT;
    for (size_t at = 0; at + recognisable <= length; at++)
        if (starts_hello(data + at, length - at))
            return at + RECORD_HEADER + message_length(data + at + RECORD_HEADER) <= length
                       ? HELLO_WHOLE
                       : HELLO_CUT;
    return HELLO_ABSENT;
}

/* What one datagram has of the handshake. A client may scatter it over frames in any order. */
struct crypto_stream {
    uint8_t bytes[DATAGRAM_MAX];
    bool present[DATAGRAM_MAX], any;
};

/* A client that has not heard from the server sends no other frames than these. */
static void read_frames(struct reader frames, struct crypto_stream *stream)
{
    while (frames.left) {
        unsigned type = take_number(&frames, 1);
        if (type == PADDING_FRAME || type == PING_FRAME)
            continue;
        uint64_t offset = take_varint(&frames);
        struct reader data = take(&frames, take_varint(&frames));
        if (type != CRYPTO_FRAME || data.broken)
            return;
        stream->any = true;
        for (uint64_t i = 0; i < data.left && offset + i < DATAGRAM_MAX; i++) {
            stream->bytes[offset + i] = data.at[i];
            stream->present[offset + i] = true;
        }
    }
}

/* Takes the next packet, if it is an Initial of version 1. */
static bool read_initial(struct reader *datagram, struct crypto_stream *stream)
{
    const uint8_t *head = datagram->at;
    struct reader protected = take_long_packet(datagram);
    if (protected.left < INITIAL_PROTECTED_MIN || (head[0] & QUIC_FORM_AND_TYPE) != QUIC_INITIAL ||
        memcmp(head + 1, "\0\0\0\1", 4) != 0)
        return false;
    uint8_t packet[DATAGRAM_MAX];
    size_t number_at = (size_t)(protected.at - head), end = number_at + protected.left;
    memcpy(packet, head, end);
    initial_unprotect(packet, number_at, end);
    size_t frames_at = number_at + 1 + (packet[0] & 3), frames_end = end - INITIAL_TAG;
    read_frames((struct reader){.at = packet + frames_at, .left = frames_end - frames_at}, stream);
    return true;
}

static enum hello in_initials(const uint8_t *data, size_t length)
{
    struct crypto_stream stream = {0};
    struct reader datagram = {.at = data, .left = MIN(length, DATAGRAM_MAX)};
    while (read_initial(&datagram, &stream))
        ;
    size_t from_start = 0;
    while (from_start < DATAGRAM_MAX && stream.present[from_start])
        from_start++;
    if (!stream.any)
        return HELLO_ABSENT;
    return from_start >= message_length(stream.bytes) ? HELLO_WHOLE : HELLO_CUT;
}

enum hello hello_in(const uint8_t *payload, uint16_t length, bool tcp)
{
    enum hello hello = tcp ? HELLO_ABSENT : in_initials(payload, length);
    return hello == HELLO_ABSENT ? in_record(payload, length, tcp) : hello;
}
