/* When a link is out: a two-state chain in continuous time, which both directions share.
 * Its clock starts with the first packet, so a seed gives every trial the same outages. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct outages {
    double share, mean_ns; /* of the time that is out, and of one outage; 0 if there are none */
    uint64_t random;
    bool started, out;
    int64_t origin_ns;
    double change_ns; /* when `out` next changes, from the origin */
};

struct outages outages_new(double share, int64_t mean_ns, uint64_t random);

/* Makes the first outage start so long after the first packet, in place of the draw. */
void outages_choose_first(struct outages *outages, int64_t start_ns);

/* Whether the link is out. A time before the last one counts as that. */
bool outages_at(struct outages *outages, int64_t time_ns);
