/* All the emulated links of a testbed. It reads no clock and no socket, so tests can drive it. */
#pragma once

#include "link/capture.h"
#include "link/flow.h"
#include "link/schedule.h"

#define LINKS_MAX 1024
#define SHAPES_MAX 65536

struct link {
    int entry[2];             /* the interface on which frames of each direction come in */
    bool captured;            /* next to a client */
    struct lane shared;       /* for frames without private state */
    uint64_t fragmented[2];   /* the last packet that came in fragments, and its port */
    uint16_t fragmented_port[2];
};

struct emulator {
    void (*transmit)(void *context, int interface, const uint8_t *frame, size_t length);
    void *context;
    FILE *out; /* answers and events */

    struct link links[LINKS_MAX];
    int link_count;
    int taps[LINKS_MAX], tap_count; /* interfaces that are captured, and left to the kernel */
    struct shape *shapes[SHAPES_MAX];
    int shape_count;
    struct flow *flows, *flow_at[UINT16_MAX + 1];
    uint32_t reset_by[UINT16_MAX + 1]; /* the client whose last packet on each port was a reset */
    uint64_t flows_opened;
    int any_port_flows;
    struct schedule schedule;
    struct capture capture;

    /* `late` frames left more than a millisecond after they were due; `missed` ones were lost by
     * the emulator itself, not by its model. */
    int64_t sent, late, late_max_ns, missed;
};

void emulator_receive(struct emulator *emulator, int interface, const uint8_t *frame, size_t length,
                      int64_t arrival_ns);

/* Captures a frame that passes a tapped interface, either way. */
void emulator_overhear(struct emulator *emulator, int interface, const uint8_t *frame, size_t length,
                       int64_t time_ns);

/* Sends the next frame if it is due, and says whether it did. */
bool emulator_release(struct emulator *emulator, int64_t now_ns);

/* Reports the flows that have fallen asleep, and returns when the next may. */
int64_t emulator_check_sleep(struct emulator *emulator, int64_t now_ns);

void emulator_add_flow(struct emulator *emulator, struct flow *flow);
void emulator_remove_flow(struct emulator *emulator, struct flow *flow);
void emulator_free(struct emulator *emulator);
