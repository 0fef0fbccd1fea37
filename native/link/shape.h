/* The settings of one direction of a link. */
#pragma once

#include "common/fields.h"

#include <stdio.h>

enum { MIDDLEBOX_NONE, MIDDLEBOX_DROPS, MIDDLEBOX_RESETS };

struct shape {
    int64_t delay_ns, jitter_ns;
    int64_t rate_bps; /* 0 for no limit */
    int64_t queue;    /* packets that wait for the rate or the trace, with the one being sent */

    /* Gilbert-Elliott. Independent loss is a chain that never leaves the good state. */
    double to_bad, to_good, loss_bad, loss_good;
    int64_t drop_first, drop_last; /* packets lost for certain, counted from 1; 0 for none */

    /* These are of the whole link, and are read from the shape that goes up. */
    double outage_share;
    int64_t outage_ns; /* the mean length; 0 for no outages */
    int64_t mss_clamp, middlebox;

    int64_t path_mtu; /* 0 for no limit */
    int64_t icmp, drop_fragments;
    double reorder; /* the share of packets that are held back */

    /* A Mahimahi trace: each entry is one chance to send. It repeats after the last. */
    uint32_t *trace_ms;
    size_t trace_length;
};

/* NULL if a field is missing or out of range, or the trace is unreadable. */
struct shape *shape_read(const struct fields *fields);

/* False unless the file is rising milliseconds, one a line, that end above 0. */
bool shape_read_trace(struct shape *shape, FILE *file);

void shape_free(struct shape *shape);
