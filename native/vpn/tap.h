/* The datagrams of one UDP port at an interface, with the kernel's timestamps. */
#pragma once

#include "common/tap.h"
#include "vpn/progress.h"

/* Forgets what was seen, and follows this local port from now on; 0 for none. */
bool tap_follow(int tap, uint16_t port);

/* Hands every waiting datagram to `progress`. False if any was missed. */
bool tap_read(int tap, struct progress *progress);
