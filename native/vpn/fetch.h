/* A plain TCP request through a tunnel; `origin.c` answers it. */
#ifndef PQSHAKE_VPN_FETCH_H
#define PQSHAKE_VPN_FETCH_H

#include "common/trial.h"

/* A TCP socket on cubic, whatever the machine's default is; or -1. */
int tunnel_socket(int flags);

/* Fetches `size` bytes through a device, and ends the trial at the last of them. */
void fetch(struct trial *trial, const char *device, const struct sockaddr_in *origin, uint32_t size);

#endif
