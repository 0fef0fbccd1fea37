/* How far a program's connections have come, judged by their packets, without keys. */
#pragma once

#include "command/tap.h"
#include "common/frame.h"

enum { MOST_CONNECTIONS = 64, MOST_RANGES = 1024, MOST_CONTROL_IDS = 4096, RECORD_HEADER_BYTES = 5 };

/* What follows a TCP or UDP header. */
struct segment {
    int64_t time_ns;
    bool outgoing;
    struct frame_facts headers;
    const uint8_t *data;
    size_t length;
};

/* Each instant is zero until it is reached. */
struct connection {
    uint16_t port;
    int64_t tcp_ns;      /* the SYN-ACK arrived */
    int64_t hello_ns;    /* the ClientHello began to leave */
    int64_t finished_ns; /* the client's Finished first left, or OpenVPN's handshake ended */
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

    int64_t last_handshake_ns; /* over UDP: the last packet that could have ended the handshake */
    bool has_control_id[MOST_CONTROL_IDS]; /* OpenVPN's packets from the server */
};

struct exchange {
    bool udp, openvpn;
    bool any_data; /* whether it may be anything, and not only TLS or QUIC */
    uint16_t server_port;
    int64_t start_ns;
    struct connection connections[MOST_CONNECTIONS];
    size_t count;
    bool overflowed; /* it had more connections or gaps than there is room for */
};

/* For `tap_drain`, with a `struct exchange` as the context. */
void exchange_observe(void *exchange, const struct tapped_packet *packet);

/* How far all the connections together have come. Each instant is zero until it is reached. */
struct progress {
    const struct connection *leader; /* whose handshake ended first, or else the first; or NULL */
    int64_t request_ns;   /* the first request */
    int64_t response_ns;  /* the last data that arrived for a request */
    int64_t last_data_ns; /* in either direction */
    int64_t acked_ns;
    size_t response_bytes;
    bool awaits_ack;
};

struct progress exchange_progress(const struct exchange *exchange);

/* False if there is no room to note another gap. */
bool tcp_observe(struct connection *connection, const struct segment *segment);
void quic_observe(struct connection *connection, const struct segment *datagram);
void openvpn_observe(struct connection *connection, const struct segment *datagram);
