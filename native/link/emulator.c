#include "link/emulator.h"

#include "common/clock.h"
#include "common/memory.h"
#include "link/forge.h"

#include <netinet/ip_icmp.h>
#include <string.h>
#include <sys/param.h>

#define HOLD_DIVISOR 50 /* 2% of its age */
/* On a link with this much delay, the time to wake for a frame is lost in it. */
#define LONG_DELAY_NS (10 * NS_PER_MS)
/* Waking costs more than carrying. So on such a link, a page's many frames leave together, at the
 * tick that is nearest to their time. */
#define PAGE_TICK_NS (250 * NS_PER_US)

static const char *const fate_comments[] = {
    [FATE_LOST] = "lost on the link",
    [FATE_QUEUE_FULL] = "dropped: queue full",
    [FATE_TOO_BIG] = "dropped: above the path MTU",
    [FATE_TOO_BIG_ANSWERED] = "dropped: above the path MTU",
    [FATE_FRAGMENT] = "dropped: a fragment",
    [FATE_BLOCKED] = "dropped by the middlebox",
    [FATE_BLOCKED_ANSWERED] = "dropped by the middlebox",
};

static bool find_entry(const struct emulator *emulator, int interface, int *link,
                       enum direction *direction)
{
    for (*link = 0; *link < emulator->link_count; ++*link)
        for (*direction = UP; *direction <= DOWN; ++*direction)
            if (emulator->links[*link].entry[*direction] == interface)
                return true;
    return false;
}

static uint16_t client_port(struct link *link, enum direction direction,
                            const struct frame_facts *facts)
{
    if (facts->later_fragment)
        return facts->datagram == link->fragmented[direction] ? link->fragmented_port[direction] : 0;
    uint16_t port = direction == UP ? facts->source_port : facts->destination_port;
    if (facts->more_fragments) {
        link->fragmented[direction] = facts->datagram;
        link->fragmented_port[direction] = port;
    }
    return port;
}

static struct flow *find_flow(const struct emulator *emulator, const struct sighting *seen)
{
    const struct frame_facts *facts = &seen->facts;
    uint32_t address = seen->direction == UP ? facts->source : facts->destination;
    uint16_t port = seen->client_port;
    bool opens = seen->direction == UP && port && (facts->syn || !facts->tcp);
    struct flow *flow = emulator->flow_at[port];
    if (flow && !flow->any_port && flow_owns(flow, address, port, opens))
        return flow;
    for (flow = emulator->any_port_flows ? emulator->flows : NULL; flow; flow = flow->next)
        if (flow->any_port && flow_owns(flow, address, port, opens))
            return flow;
    return NULL;
}

/* A client ends its trial with a reset, which must arrive for the server to forget it. A server
 * that lacks some of the client's data only acknowledges the reset (RFC 5961), and obeys the one
 * that this draws. Without that, a later trial on the same port would meet the old connection. */
static bool ends_connection(struct emulator *emulator, const struct sighting *seen)
{
    const struct frame_facts *facts = &seen->facts;
    uint32_t *reset_by = &emulator->reset_by[seen->client_port];
    if (seen->direction == UP) {
        if (facts->reset || *reset_by == facts->source)
            *reset_by = facts->reset ? facts->source : 0;
        return facts->reset;
    }
    bool is_bare = facts->ack && !facts->payload && !facts->syn && !facts->fin && !facts->reset;
    return is_bare && *reset_by && *reset_by == facts->destination;
}

static void set_asleep(struct emulator *emulator, struct flow *flow, bool asleep)
{
    if (flow->asleep != asleep)
        fprintf(emulator->out, "%s\tport=%d\n", asleep ? "asleep" : "awake", flow->port);
    flow->asleep = asleep;
}

/* A flow that wakes from a long timer lets a young one finish first, if that is soon: the wait is
 * a small part of its own time, where its work would be a large part of the other's. */
static void hold_for_protected_flows(const struct emulator *emulator, struct flow *waking,
                                     int64_t due_ns)
{
    int64_t latest_ns = due_ns + (due_ns - waking->opened_ns) / HOLD_DIVISOR;
    for (const struct flow *other = emulator->flows; other; other = other->next)
        if (!other->asleep && other->protected_until_ns > due_ns &&
            other->protected_until_ns <= latest_ns)
            waking->hold_until_ns = MAX(waking->hold_until_ns, other->protected_until_ns);
    waking->held_ns += MAX(waking->hold_until_ns - due_ns, 0);
}

/* Records a frame in its flow, if it has one, and schedules it unless it was dropped. */
static void admit(struct emulator *emulator, struct flow *flow, const struct lane *lane,
                  struct sighting seen, const uint8_t *frame)
{
    bool is_long = lane_delay_ns(lane, seen.direction) >= LONG_DELAY_NS;
    if (flow && seen.fate == FATE_SENT) {
        if (flow->is_page && is_long)
            seen.due_ns = (seen.due_ns + PAGE_TICK_NS / 2) / PAGE_TICK_NS * PAGE_TICK_NS;
        if (flow->asleep)
            hold_for_protected_flows(emulator, flow, seen.due_ns);
        seen.due_ns = MAX(seen.due_ns, flow->hold_until_ns);
        set_asleep(emulator, flow, false);
    }
    if (flow)
        flow_saw(flow, seen);
    if (seen.fate != FATE_SENT)
        return;
    size_t mtu = lane_path_mtu(lane, seen.direction);
    struct parcel *parcel = or_exit(malloc(sizeof *parcel + seen.length));
    *parcel = (struct parcel){.due_ns = seen.due_ns,
                              .flow_serial = flow ? flow->serial : 0,
                              .port = flow ? flow->port : 0,
                              .dies_with_flow = lane != &emulator->links[seen.link].shared && flow,
                              .is_clients_syn = seen.direction == UP && seen.facts.syn,
                              .may_be_late = is_long || (flow && flow->is_page),
                              .link = seen.link,
                              .direction = (int)seen.direction,
                              .length = seen.length,
                              .fragment_mtu = seen.facts.ip_length > mtu ? mtu : 0};
    memcpy(parcel->frame, frame, seen.length);
    lane_clamp(lane, parcel->frame, &seen.facts);
    schedule_add(&emulator->schedule, parcel);
}

/* The router or the middlebox is halfway along the link, and its answers are never lost. */
static void answer_drop(struct emulator *emulator, struct flow *flow, const struct lane *lane,
                        const struct sighting *dropped, const uint8_t *frame)
{
    const struct frame_facts *facts = &dropped->facts;
    uint8_t answer[FORGED_ANSWER_MAX];
    struct sighting seen = *dropped;
    seen.fate = FATE_SENT;
    seen.forged = true;
    if (dropped->fate == FATE_TOO_BIG_ANSWERED) {
        size_t mtu = lane_path_mtu(lane, dropped->direction);
        seen.length = forge_icmp(frame, facts, ICMP_FRAG_NEEDED, (uint16_t)mtu, answer);
    } else if (facts->tcp) {
        seen.length = forge_reset(frame, facts, false, answer);
        seen.facts = frame_read(answer, seen.length);
        seen.due_ns = seen.arrival_ns + lane_delay_ns(lane, UP);
        admit(emulator, NULL, lane, seen, answer);
        seen.length = forge_reset(frame, facts, true, answer);
    } else {
        seen.length = forge_icmp(frame, facts, ICMP_PORT_UNREACH, 0, answer);
    }
    seen.facts = frame_read(answer, seen.length);
    seen.direction = !dropped->direction;
    seen.due_ns = seen.arrival_ns + (lane_delay_ns(lane, UP) + lane_delay_ns(lane, DOWN)) / 2;
    admit(emulator, flow, lane, seen, answer);
}

void emulator_receive(struct emulator *emulator, int interface, const uint8_t *frame, size_t length,
                      int64_t arrival_ns)
{
    struct sighting seen = {.arrival_ns = arrival_ns, .due_ns = arrival_ns, .length = length};
    if (!find_entry(emulator, interface, &seen.link, &seen.direction))
        return;
    struct link *link = &emulator->links[seen.link];
    seen.facts = frame_read(frame, length);
    seen.client_port = client_port(link, seen.direction, &seen.facts);
    seen.forged = seen.facts.from_router;

    bool exempt = ends_connection(emulator, &seen);
    struct flow *flow = exempt ? NULL : find_flow(emulator, &seen);
    struct lane *own = flow ? flow_lane(flow, seen.link) : NULL, *lane = own ? own : &link->shared;
    if (seen.forged)
        seen.due_ns += lane_delay_ns(lane, seen.direction);
    else if (!exempt)
        lane_offer(lane, &seen, frame, flow ? flow->serial : 0);
    if (link->captured && seen.direction == UP)
        capture_write(&emulator->capture, arrival_ns, frame, length, fate_comments[seen.fate]);
    admit(emulator, flow, lane, seen, frame);
    if (seen.fate == FATE_TOO_BIG_ANSWERED || seen.fate == FATE_BLOCKED_ANSWERED)
        answer_drop(emulator, flow, lane, &seen, frame);
}

void emulator_overhear(struct emulator *emulator, int interface, const uint8_t *frame, size_t length,
                       int64_t time_ns)
{
    for (int i = 0; i < emulator->tap_count; i++)
        if (emulator->taps[i] == interface)
            capture_write(&emulator->capture, time_ns, frame, length, NULL);
}

static void send_frame(struct emulator *emulator, const struct parcel *parcel, const uint8_t *frame,
                       size_t length, int64_t now_ns)
{
    const struct link *link = &emulator->links[parcel->link];
    emulator->transmit(emulator->context, link->entry[!parcel->direction], frame, length);
    if (link->captured && parcel->direction == DOWN)
        capture_write(&emulator->capture, now_ns, frame, length, NULL);
}

static void send_fragments(struct emulator *emulator, const struct parcel *parcel, int64_t now_ns)
{
    struct frame_facts facts = frame_read(parcel->frame, parcel->length);
    uint8_t *fragment = or_exit(malloc(parcel->length));
    for (size_t offset = 0, length;
         (length = forge_fragment(parcel->frame, &facts, parcel->fragment_mtu, &offset, fragment));)
        send_frame(emulator, parcel, fragment, length, now_ns);
    free(fragment);
}

static void send_parcel(struct emulator *emulator, const struct parcel *parcel, int64_t now_ns)
{
    if (parcel->fragment_mtu)
        send_fragments(emulator, parcel, now_ns);
    else
        send_frame(emulator, parcel, parcel->frame, parcel->length, now_ns);
    emulator->sent++;
    emulator->late += now_ns - parcel->due_ns > NS_PER_MS;
    emulator->late_max_ns = MAX(emulator->late_max_ns, now_ns - parcel->due_ns);
}

bool emulator_release(struct emulator *emulator, int64_t now_ns)
{
    struct parcel *parcel = schedule_take(&emulator->schedule, now_ns);
    if (!parcel)
        return false;
    struct flow *flow = emulator->flow_at[parcel->port];
    bool open = flow && flow->serial == parcel->flow_serial;
    if (open)
        flow_delivered(flow, parcel->due_ns, now_ns, parcel->is_clients_syn);
    if (open || !parcel->dies_with_flow)
        send_parcel(emulator, parcel, now_ns);
    free(parcel);
    return true;
}

int64_t emulator_check_sleep(struct emulator *emulator, int64_t now_ns)
{
    int64_t next_ns = INT64_MAX;
    for (struct flow *flow = emulator->flows; flow; flow = flow->next) {
        if (flow_asleep_at_ns(flow) <= now_ns)
            set_asleep(emulator, flow, true);
        next_ns = MIN(next_ns, flow_asleep_at_ns(flow));
    }
    return next_ns;
}

void emulator_add_flow(struct emulator *emulator, struct flow *flow)
{
    flow->next = emulator->flows;
    emulator->any_port_flows += flow->any_port;
    emulator->flows = emulator->flow_at[flow->port] = flow;
}

void emulator_remove_flow(struct emulator *emulator, struct flow *flow)
{
    struct flow **at = &emulator->flows;
    while (*at != flow)
        at = &(*at)->next;
    *at = flow->next;
    emulator->any_port_flows -= flow->any_port;
    emulator->flow_at[flow->port] = NULL;
    flow_free(flow);
}

void emulator_free(struct emulator *emulator)
{
    while (emulator->flows)
        emulator_remove_flow(emulator, emulator->flows);
    for (int i = 0; i < emulator->link_count; i++)
        lane_stop(&emulator->links[i].shared);
    for (int i = 0; i < emulator->shape_count; i++)
        shape_free(emulator->shapes[i]);
    schedule_free(&emulator->schedule);
    capture_stop(&emulator->capture);
    free(emulator);
}
