/* The state of both directions of a link: for one flow, or for all that have none of their own.
 * A packet meets loss, the path MTU, the filter of fragments, the middlebox, and then the queue. */
#pragma once

#include "common/frame.h"
#include "link/channel.h"
#include "link/middlebox.h"
#include "link/outages.h"
#include "link/page_draws.h"

enum direction { UP, DOWN };

/* A frame at the entry of a link, and what became of it. */
struct sighting {
    int64_t arrival_ns, due_ns;
    size_t length;
    struct frame_facts facts;
    enum direction direction;
    enum fate fate;
    int link;
    uint16_t client_port;
    bool first_hop; /* a packet counts as offered only at the first link on its way */
    bool forged;    /* a link's own answer, which no host offered */
};

struct lane {
    int link;
    struct channel channels[2];
    struct outages outages;
    struct middlebox middlebox;
    struct page_draws *page_draws; /* in place of the channels' own, if it carries a page */
};

/* A NULL shape passes everything at once. */
struct lane lane_new(int link, const struct shape *shapes[2], uint64_t seed, int64_t now_ns);

/* Sets the frame's fate and when it is due. `flow_serial` is 0 if it belongs to no flow. */
void lane_offer(struct lane *lane, struct sighting *seen, const uint8_t *frame, uint64_t flow_serial);

/* The largest IP packet that passes whole. */
size_t lane_path_mtu(const struct lane *lane, enum direction direction);

int64_t lane_delay_ns(const struct lane *lane, enum direction direction);

/* Lowers the MSS of a SYN that passes, if the link does that. */
void lane_clamp(const struct lane *lane, uint8_t *frame, const struct frame_facts *facts);

void lane_stop(struct lane *lane);
