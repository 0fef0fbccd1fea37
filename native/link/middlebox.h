/* A firewall that reads a connection's first ClientHello from one packet, and blocks the connection
 * if the hello does not end there. */
#pragma once

#include "common/frame.h"
#include "link/hello.h"

/* The client's end. The flow tells apart the trials that use one UDP port in turn. */
struct connection {
    uint64_t flow_serial;
    uint32_t address;
    uint16_t port;
};

struct verdict {
    struct connection connection;
    enum hello hello;
};

struct middlebox {
    struct verdict *verdicts; /* a ring, once it is full */
    size_t count, capacity;
};

/* Takes the packets from the client. */
bool middlebox_blocks(struct middlebox *middlebox, struct connection connection,
                      const uint8_t *frame, const struct frame_facts *facts);

void middlebox_stop(struct middlebox *middlebox);
