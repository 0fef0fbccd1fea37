/* Separate draws for each connection of a page, and for each kind of its packets.
 *
 * Arms are compared on the same losses. With one series of draws, a handshake of one more packet
 * would move every later loss to another response. Here the tenth data packet of an origin meets the
 * same fate in every arm. Each packet still takes fresh draws, so the loss model is unchanged.
 */
#pragma once

#include "common/frame.h"
#include "link/channel.h"

/* For the caller to free. */
struct page_draws *page_draws_new(uint64_t seed, int link);

/* The low byte of `client_port` is the origin's number. Call it for every packet, in order. */
struct draws *page_draws_for(struct page_draws *page, uint16_t client_port, bool up,
                             const struct frame_facts *facts);
