/* How far an OpenVPN set-up has come, judged by the packets at the client's interface. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PROGRESS_IDS_MAX 4096

struct datagram {
    int64_t time_ns;
    bool from_client;
    const uint8_t *payload; /* its beginning is enough */
    size_t length;
};

/* Each instant is zero until it is reached. */
struct progress {
    int64_t reset_ns;   /* the client's first hard reset */
    int64_t hello_ns;   /* its first control packet, which begins the ClientHello */
    int64_t control_ns; /* the last control packet from the server that was no repeat */
    int64_t data_ns;    /* the client's first data packet; nothing after it counts */
    uint8_t seen_ids[PROGRESS_IDS_MAX / 8];
};

void progress_observe(struct progress *progress, const struct datagram *datagram);
