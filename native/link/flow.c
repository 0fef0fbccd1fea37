#include "link/flow.h"

#include "common/clock.h"
#include "common/memory.h"

#include <inttypes.h>
#include <sys/param.h>

/* A sender that has just sent one packet may be about to send the next. */
#define BURST_GAP_NS (200 * NS_PER_US)
/* The kernel answers a SYN by itself, and no program computes. */
#define SYN_ANSWER_NS NS_PER_MS
#define TIMELINE_PACKETS 2000

struct flow *flow_new(uint64_t serial, uint16_t port, int64_t quiet_ns)
{
    struct flow *flow = or_exit(malloc(sizeof *flow));
    *flow = (struct flow){
        .serial = serial, .port = port, .quiet_ns = quiet_ns, .first_link = {-1, -1}};
    flow->pattern_link = -1;
    return flow;
}

bool flow_owns(const struct flow *flow, uint32_t address, uint16_t port, bool opens_connection)
{
    if (flow->address && flow->address != address)
        return false;
    if (!flow->any_port)
        return port == flow->port;
    /* An earlier trial had this address, and what is left of its connections must take no draws. */
    for (size_t i = flow->sighting_count; i-- > 0;)
        if (flow->sightings[i].client_port == port)
            return true;
    return opens_connection;
}

void flow_add_lane(struct flow *flow, struct lane lane)
{
    flow->lanes = or_exit(reallocarray(flow->lanes, flow->lane_count + 1, sizeof *flow->lanes));
    flow->lanes[flow->lane_count++] = lane;
}

struct lane *flow_lane(const struct flow *flow, int link)
{
    for (size_t i = 0; i < flow->lane_count; i++)
        if (flow->lanes[i].link == link)
            return &flow->lanes[i];
    return NULL;
}

void flow_saw(struct flow *flow, struct sighting sighting)
{
    if (flow->first_link[sighting.direction] < 0 && !sighting.forged)
        flow->first_link[sighting.direction] = sighting.link;
    sighting.first_hop = sighting.forged || flow->first_link[sighting.direction] == sighting.link;
    flow->sightings = with_room(flow->sightings, &flow->sighting_capacity, flow->sighting_count,
                                sizeof sighting);
    flow->sightings[flow->sighting_count++] = sighting;
    flow->in_flight += sighting.fate == FATE_SENT;
    flow->busy_until_ns = MAX(flow->busy_until_ns, sighting.arrival_ns + BURST_GAP_NS);
}

static int64_t longest_gap_ns(const struct flow *flow, int64_t until_ns)
{
    return flow->last_delivery_ns ? MAX(flow->longest_gap_ns, until_ns - flow->last_delivery_ns) : 0;
}

void flow_delivered(struct flow *flow, int64_t due_ns, int64_t now_ns, bool is_clients_syn)
{
    flow->in_flight--;
    flow->late_ns = MAX(flow->late_ns, now_ns - due_ns);
    flow->longest_gap_ns = longest_gap_ns(flow, now_ns);
    flow->last_delivery_ns = now_ns;
    int64_t answer_ns = is_clients_syn ? MIN(flow->quiet_ns, SYN_ANSWER_NS) : flow->quiet_ns;
    flow->busy_until_ns = MAX(flow->busy_until_ns, now_ns + answer_ns);
}

int64_t flow_asleep_at_ns(const struct flow *flow)
{
    bool can_sleep = flow->quiet_ns && flow->sighting_count && !flow->in_flight && !flow->asleep;
    return can_sleep ? flow->busy_until_ns : INT64_MAX;
}

static void report_counts(const struct flow *flow, int64_t end_ns, enum direction direction,
                          FILE *out)
{
    size_t packets = 0, drops = 0, bytes = 0;
    for (size_t i = 0; i < flow->sighting_count; i++) {
        const struct sighting *seen = &flow->sightings[i];
        if (seen->direction != direction || seen->arrival_ns > end_ns || seen->forged)
            continue;
        packets += seen->first_hop;
        bytes += seen->first_hop ? seen->length : 0;
        drops += seen->fate != FATE_SENT;
    }
    const char *name = direction == UP ? "up" : "down";
    fprintf(out, "\tpackets_%s=%zu\tdrops_%s=%zu\tbytes_%s=%zu", name, packets, name, drops, name,
            bytes);
}

/* arrival_ns,due_ns,direction,first_hop,fate,length,payload,kind,sequence,first_byte,flags for each.
 * The flags are 1 for an IP fragment, 2 for RST and 4 for FIN. */
void flow_report_timeline(const struct flow *flow, int64_t end_ns, uint16_t port, FILE *out)
{
    fputs("\ttimeline=", out);
    /* The reader knows a record that was cut by its having just this many entries. */
    for (size_t i = 0, written = 0; i < flow->sighting_count && written < TIMELINE_PACKETS; i++) {
        const struct sighting *seen = &flow->sightings[i];
        const struct frame_facts *facts = &seen->facts;
        if (seen->arrival_ns > end_ns || (port && seen->client_port != port) || facts->from_router)
            continue;
        written++;
        fprintf(out, "%" PRId64 ",%" PRId64 ",%d,%d,%d,%zu,%d,%d,%" PRIu32 ",%d,%d ",
                seen->arrival_ns, seen->due_ns, (int)seen->direction, seen->first_hop,
                (int)seen->fate, seen->length, facts->payload, facts->tcp + facts->syn,
                facts->sequence, facts->first_byte,
                frame_is_fragment(facts) | facts->reset << 1 | facts->fin << 2);
    }
}

void flow_report(const struct flow *flow, int64_t end_ns, FILE *out)
{
    size_t largest = 0;
    for (size_t i = 0; i < flow->sighting_count; i++)
        largest = MAX(largest, flow->sightings[i].length);
    report_counts(flow, end_ns, UP, out);
    report_counts(flow, end_ns, DOWN, out);
    fprintf(out, "\tlargest_frame=%zu\tlate_ns=%" PRId64 "\tlongest_gap_ns=%" PRId64, largest,
            flow->late_ns, longest_gap_ns(flow, end_ns));
    fprintf(out, "\theld_ns=%" PRId64, flow->held_ns);
}

static bool is_in_pattern(const struct flow *flow, const struct sighting *seen, int64_t end_ns)
{
    return seen->link == flow->pattern_link && seen->arrival_ns <= end_ns && !seen->forged;
}

/* Microseconds, with a minus before a lost packet. After the first, none is 0, since the link's
 * state could not change in no time. */
static void report_gaps(const struct flow *flow, int64_t end_ns, FILE *out)
{
    fputs("\tgaps=", out);
    int64_t last_us = -1;
    for (size_t i = 0; i < flow->sighting_count; i++) {
        const struct sighting *seen = &flow->sightings[i];
        if (!is_in_pattern(flow, seen, end_ns))
            continue;
        int64_t time_us = MAX(seen->arrival_ns / NS_PER_US, last_us + 1);
        fprintf(out, "%s%" PRId64 " ", seen->fate == FATE_LOST ? "-" : "",
                last_us < 0 ? 0 : time_us - last_us);
        last_us = time_us;
    }
}

void flow_report_pattern(const struct flow *flow, int64_t mark_ns, int64_t end_ns, FILE *out)
{
    if (flow_lane(flow, flow->pattern_link)->outages.mean_ns)
        report_gaps(flow, end_ns, out);
    for (enum direction direction = UP; direction <= DOWN; direction++) {
        const char *name = direction == UP ? "up" : "down";
        size_t offered = 0, marked = 0;
        fprintf(out, "\tlost_%s=", name);
        for (size_t i = 0; i < flow->sighting_count; i++) {
            const struct sighting *seen = &flow->sightings[i];
            if (seen->direction != direction || !is_in_pattern(flow, seen, end_ns))
                continue;
            offered++;
            marked += seen->arrival_ns <= mark_ns;
            if (seen->fate == FATE_LOST)
                fprintf(out, "%zu ", offered);
        }
        fprintf(out, "\toffered_%s=%zu\tmarked_%s=%zu", name, offered, name, marked);
    }
}

void flow_free(struct flow *flow)
{
    for (size_t i = 0; i < flow->lane_count; i++)
        lane_stop(&flow->lanes[i]);
    free(flow->lanes);
    free(flow->sightings);
    free(flow);
}
