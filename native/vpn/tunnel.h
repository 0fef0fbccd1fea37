/* What a trial sends through its tunnel; `origin.c` is the other end. */
#pragma once

#include "common/trial.h"

#include <net/if.h>

struct tunnel {
    char device[IF_NAMESIZE];
    struct sockaddr_in origin;
};

/* A TCP socket on cubic, whatever the machine's default is, that closes with a reset; or -1. */
int tunnel_socket(int flags);

/* Sends one datagram, which gets no answer. False, with the trial ended, if that fails. */
bool tunnel_knock(struct trial *trial, const struct tunnel *tunnel);

/* Fetches `size` bytes from the trial's own port, and ends the trial at the last of them. */
void tunnel_fetch(struct trial *trial, const struct tunnel *tunnel, uint32_t size);
