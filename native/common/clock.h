/* The one timer. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static inline int64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* The kernel stamps packets with the wall clock. Being preempted between two readings would spoil
 * its offset, so the tightest of a few counts, or the first that is within `enough_ns`. */
static inline int64_t wall_clock_offset_ns(int64_t enough_ns)
{
    int64_t offset = 0, tightest = INT64_MAX;
    for (int i = 0; i < 5 && tightest >= enough_ns; i++) {
        int64_t before = now_ns(), wall = clock_ns(CLOCK_REALTIME), gap = now_ns() - before;
        if (gap < tightest) {
            tightest = gap;
            offset = wall - before - gap / 2;
        }
    }
    return offset;
}

static inline struct timespec to_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};
}
