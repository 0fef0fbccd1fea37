/* One trial's packets: their record, and any private link state. They are known by the client's
 * address, and by its port unless the client chooses its own. */
#pragma once

#include "link/lane.h"

struct flow {
    uint64_t serial;
    uint32_t address; /* in network order; 0 for any */
    uint16_t port;    /* with `any_port`, only its number in commands and events */
    bool any_port, is_page;
    struct flow *next;

    struct lane *lanes; /* none if it shares the links' state */
    size_t lane_count;
    int pattern_link; /* where its losses are chosen; -1 if nowhere */

    int first_link[2];
    struct sighting *sightings;
    size_t sighting_count, sighting_capacity;

    /* A flow is asleep when it has nothing in a link and its ends have had time to compute. */
    bool asleep;
    size_t in_flight;
    int64_t quiet_ns, busy_until_ns;
    /* Until `protected_until_ns` it is so young that another flow's work would show in its time. */
    int64_t opened_ns, protected_until_ns, hold_until_ns, held_ns;
    int64_t last_delivery_ns, longest_gap_ns, late_ns;
};

struct flow *flow_new(uint64_t serial, uint16_t port, int64_t quiet_ns);

/* Whether a packet is the flow's, given the client's end of it. */
bool flow_owns(const struct flow *flow, uint32_t address, uint16_t port, bool opens_connection);

/* Takes over the lane. */
void flow_add_lane(struct flow *flow, struct lane lane);

/* NULL if the flow has no private state on that link. */
struct lane *flow_lane(const struct flow *flow, int link);

void flow_saw(struct flow *flow, struct sighting sighting);
void flow_delivered(struct flow *flow, int64_t due_ns, int64_t now_ns, bool is_clients_syn);

/* When it will fall asleep if nothing more happens; INT64_MAX if it will not. */
int64_t flow_asleep_at_ns(const struct flow *flow);

/* Writes the fields that sum up the packets offered until `end_ns`. */
void flow_report(const struct flow *flow, int64_t end_ns, FILE *out);

/* Writes the field that lists them. Unless `port` is 0, it has only that connection. */
void flow_report_timeline(const struct flow *flow, int64_t end_ns, uint16_t port, FILE *out);

/* Writes what the link with chosen losses lost until `end_ns`, and how many packets it was offered
 * until then and until `mark_ns`. If it has outages, also the gaps between those packets. */
void flow_report_pattern(const struct flow *flow, int64_t mark_ns, int64_t end_ns, FILE *out);

void flow_free(struct flow *flow);
