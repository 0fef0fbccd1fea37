/* The frames inside the links, by the time they are due; equal times keep their order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct parcel {
    int64_t due_ns;
    uint64_t order;
    uint64_t flow_serial; /* 0 if it belongs to no flow */
    uint16_t port;
    bool dies_with_flow, is_clients_syn;
    bool may_be_late; /* by the little that a timer takes to wake the link */
    int link, direction;
    size_t length, fragment_mtu; /* the latter is 0 unless it leaves in fragments */
    uint8_t frame[];
};

struct schedule {
    struct parcel **heap;
    size_t count, capacity;
    uint64_t added;
};

/* Takes ownership of the parcel. */
void schedule_add(struct schedule *schedule, struct parcel *parcel);

/* NULL if nothing is waiting. */
const struct parcel *schedule_first(const struct schedule *schedule);

/* The first parcel, for the caller to free, if it is due by `time_ns`; otherwise NULL. */
struct parcel *schedule_take(struct schedule *schedule, int64_t time_ns);

void schedule_free(struct schedule *schedule);
