/* The frames at an interface, with the kernel's timestamps, for timing a program from outside. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tapped_packet {
    int64_t time_ns; /* of CLOCK_MONOTONIC */
    bool outgoing;
    const uint8_t *data; /* from the Ethernet header on */
    size_t length;
};

/* Returns a socket that sees nothing yet, or -1. Keep it: closing one takes many milliseconds. */
int tap_open(const char *interface);

/* Forgets what was seen. From now on it sees the packets between these two ports, or those to and
 * from the server's address if the client has no port yet. */
bool tap_watch(int tap, struct sockaddr_in client, struct sockaddr_in server);

/* Sees nothing from now on. */
bool tap_pause(int tap);

/* Hands every waiting packet to `observe`. False if any was missed. */
bool tap_drain(int tap, void (*observe)(void *context, const struct tapped_packet *packet),
               void *context);
