/* How far a program's connections have come, judged by their packets, without keys. */
#pragma once

#include "common/tap.h"

enum { MOST_CONNECTIONS = 64, MOST_RANGES = 1024, RECORD_HEADER_BYTES = 5 };

/* What follows a TCP or UDP header. */
struct segment {
    int64_t time_ns;
    bool outgoing;
    uint8_t flags; /* TCP's, like the next two */
    uint32_t sequence, acknowledged;
    const uint8_t *data;
    size_t length;
};

/* Each instant is zero until it is reached. */
struct connection {
    uint16_t port;
    int64_t tcp_ns;      /* the SYN-ACK arrived */
    int64_t hello_ns;    /* the ClientHello began to leave */
    int64_t finished_ns; /* the client's Finished first left */
    int64_t request_ns;  /* the first data after it left */
    int64_t response_ns; /* the last new data arrived */
    int64_t sent_ns;     /* data last left, for the first time or again */
    int64_t acked_ns;    /* all of that was acknowledged */
    size_t response_bytes; /* what arrived after the request, with the overhead of its encryption */
    bool heard;            /* any data arrived */

    /* Only TCP shows these. `group` is 0 in the ServerHello of an older TLS. */
    bool server_hello, hello_retry, resumed, client_signed;
    unsigned group, cipher;
    bool ended, was_reset; /* by an alert or a close; by the server's reset, before any of those */

    uint32_t next_sent, next_expected, data_end; /* TCP's sequence numbers */
    bool awaits_ack;                             /* of the data before `data_end` */
    uint8_t header[RECORD_HEADER_BYTES];
    size_t header_bytes, body_left, sealed_records;
    struct {
        uint32_t start, end;
    } early[MOST_RANGES]; /* what has arrived beyond a gap */
    size_t early_count;

    int64_t last_handshake_ns; /* QUIC: the last packet that could hold a Finished */
};

struct exchange {
    bool udp;
    bool any_data; /* whether it may be anything, and not only TLS or QUIC */
    uint16_t server_port;
    int64_t start_ns;
    struct connection connections[MOST_CONNECTIONS];
    size_t count;
    bool overflowed; /* it had more connections or gaps than there is room for */
};

/* For `tap_drain`, with a `struct exchange` as the context. */
void exchange_observe(void *exchange, const struct tapped_packet *packet);

/* The connection whose handshake ended first, or else the first; NULL if there is none. */
const struct connection *exchange_leader(const struct exchange *exchange);

/* The first request of all the connections, and the last data of those that made one; 0 for none. */
int64_t exchange_request_ns(const struct exchange *exchange);
int64_t exchange_response_ns(const struct exchange *exchange);

/* The last data of all the connections, in either direction; 0 for none. */
int64_t exchange_last_data_ns(const struct exchange *exchange);
int64_t exchange_acked_ns(const struct exchange *exchange);
size_t exchange_response_bytes(const struct exchange *exchange);
bool exchange_awaits_ack(const struct exchange *exchange);

/* False if there is no room to note another gap. */
bool tcp_observe(struct connection *connection, const struct segment *segment);
void quic_observe(struct connection *connection, const struct segment *segment);
