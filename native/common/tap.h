/* The IP packets at an interface, with the kernel's timestamps, for timing a program from outside. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tapped_packet {
    int64_t time_ns; /* of CLOCK_MONOTONIC */
    bool outgoing;
    const uint8_t *data; /* from the IP header on, as much as the filter keeps */
    size_t length;
};

/* Returns a socket that sees nothing yet, or -1. Keep it: closing one takes many milliseconds. */
int tap_open(const char *interface);

/* Forgets what was seen, and sees what this filter keeps from now on. */
bool tap_filter(int tap, struct sock_filter *code, size_t instructions);

/* Sees nothing from now on. */
bool tap_pause(int tap);

/* Hands every waiting packet to `observe`. False if any was missed. */
bool tap_drain(int tap, void (*observe)(void *context, const struct tapped_packet *packet),
               void *context);
