/* One direction of a link as a pure model: given a packet's arrival, it says what becomes of it.
 * A packet meets loss, then the queue and the rate or trace, then delay, jitter and reordering. */
#pragma once

#include "link/shape.h"

/* A flow's record has these numbers. A drop is answered with ICMP or with a reset. */
enum fate {
    FATE_SENT,
    FATE_LOST,
    FATE_QUEUE_FULL,
    FATE_TOO_BIG,
    FATE_TOO_BIG_ANSWERED,
    FATE_FRAGMENT,
    FATE_BLOCKED,
    FATE_BLOCKED_ANSWERED,
};

/* The states of the generators that decide the packets' fates. */
struct draws {
    uint64_t loss, jitter, reorder;
};

struct channel {
    const struct shape *shape; /* NULL passes everything at once */
    struct draws draws;
    bool bad;
    int64_t jitter_ns, held_ns; /* as drawn for the last packet */
    int64_t offered, last_due_ns;

    /* The fates of the first packets, '1' for lost and '0' for sent, in place of the draws. */
    char *chosen;
    int64_t chosen_length;

    /* A ring of the times at which the packets in the queue finish sending. */
    int64_t *finish_ns, last_finish_ns;
    size_t head, waiting;

    int64_t trace_origin_ns, chance; /* the chance in use, counted through the repeats */
    size_t chance_room;              /* bytes that it can still carry */
};

struct draws draws_new(uint64_t seed, uint64_t stream);

/* Channels of one `seed` start at the same place in their traces; `stream` sets their draws apart. */
void channel_start(struct channel *channel, const struct shape *shape, uint64_t seed,
                   uint64_t stream, int64_t now_ns);

/* False unless `fates` is made of '0' and '1'. */
bool channel_choose(struct channel *channel, const char *fates);

/* Makes the next packet's draws, and says whether it is lost. The channel must have a shape. */
bool channel_draw(struct channel *channel, struct draws *draws);

/* Carries the Ethernet frame of the last draws. If it is sent, `due_ns` is when it comes out. */
enum fate channel_carry(struct channel *channel, int64_t arrival_ns, size_t length, int64_t *due_ns);

void channel_stop(struct channel *channel);
