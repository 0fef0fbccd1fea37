/* The frames that a router or a firewall makes from one that it has read. Each function that fills
 * `out` returns the new frame's length. */
#pragma once

#include "common/frame.h"

#define FORGED_ANSWER_MAX (14 + 576)

/* "Destination unreachable", to the sender. `mtu` is for the code ICMP_FRAG_NEEDED. */
size_t forge_icmp(const uint8_t *frame, const struct frame_facts *facts, uint8_t code, uint16_t mtu,
                  uint8_t out[FORGED_ANSWER_MAX]);

/* A TCP reset in place of the segment, to its sender or to its receiver. */
size_t forge_reset(const uint8_t *frame, const struct frame_facts *facts, bool to_sender,
                   uint8_t out[FORGED_ANSWER_MAX]);

/* The next fragment, from `offset` in the IP payload, which it moves on; 0 after the last.
 * `out` needs as much room as the frame has. */
size_t forge_fragment(const uint8_t *frame, const struct frame_facts *facts, size_t mtu,
                      size_t *offset, uint8_t *out);

void forge_lower_mss(uint8_t *frame, const struct frame_facts *facts, uint16_t mss);
