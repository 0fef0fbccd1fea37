#include "link/lane.h"

#include "link/forge.h"
#include "link/random.h"

#include <stdlib.h>
#include <sys/param.h>

#define OUTAGE_STREAMS (UINT64_C(2) << 32)
#define IP_AND_TCP_HEADERS 40

struct lane lane_new(int link, const struct shape *shapes[2], uint64_t seed, int64_t now_ns)
{
    struct lane lane = {.link = link};
    for (int direction = UP; direction <= DOWN; direction++)
        channel_start(&lane.channels[direction], shapes[direction], seed,
                      (uint64_t)(2 * link + direction), now_ns);
    if (shapes[UP] && shapes[UP]->outage_ns)
        lane.outages = outages_new(shapes[UP]->outage_share, shapes[UP]->outage_ns,
                                   random_stream(seed, OUTAGE_STREAMS + (uint64_t)link));
    return lane;
}

size_t lane_path_mtu(const struct lane *lane, enum direction direction)
{
    const struct shape *shape = lane->channels[direction].shape;
    return shape && shape->path_mtu ? (size_t)shape->path_mtu : UINT16_MAX;
}

int64_t lane_delay_ns(const struct lane *lane, enum direction direction)
{
    const struct shape *shape = lane->channels[direction].shape;
    return shape ? shape->delay_ns : 0;
}

static enum fate meet_faults(struct lane *lane, const struct sighting *seen, const uint8_t *frame,
                             uint64_t flow_serial)
{
    const struct shape *shape = lane->channels[seen->direction].shape;
    const struct frame_facts *facts = &seen->facts;
    bool too_big = facts->ip_length > lane_path_mtu(lane, seen->direction);
    if (too_big && facts->dont_fragment)
        return shape->icmp ? FATE_TOO_BIG_ANSWERED : FATE_TOO_BIG;
    if (shape->drop_fragments && (too_big || frame_is_fragment(facts)))
        return FATE_FRAGMENT;
    struct connection connection = {flow_serial, facts->source, seen->client_port};
    if (seen->direction == UP && shape->middlebox && seen->client_port &&
        middlebox_blocks(&lane->middlebox, connection, frame, facts))
        return shape->middlebox == MIDDLEBOX_RESETS ? FATE_BLOCKED_ANSWERED : FATE_BLOCKED;
    return FATE_SENT;
}

void lane_offer(struct lane *lane, struct sighting *seen, const uint8_t *frame, uint64_t flow_serial)
{
    struct channel *channel = &lane->channels[seen->direction];
    if (!channel->shape)
        return;
    bool out = lane->outages.mean_ns && outages_at(&lane->outages, seen->arrival_ns);
    struct draws *draws = lane->page_draws ? page_draws_for(lane->page_draws, seen->client_port,
                                                            seen->direction == UP, &seen->facts)
                                           : &channel->draws;
    bool lost = channel_draw(channel, draws) || out;
    seen->fate = lost ? FATE_LOST : meet_faults(lane, seen, frame, flow_serial);
    if (seen->fate == FATE_SENT)
        seen->fate = channel_carry(channel, seen->arrival_ns, seen->length, &seen->due_ns);
}

/* As Linux does, it fits the narrower of the two directions. */
void lane_clamp(const struct lane *lane, uint8_t *frame, const struct frame_facts *facts)
{
    const struct shape *shape = lane->channels[UP].shape;
    size_t mtu = MIN(lane_path_mtu(lane, UP), lane_path_mtu(lane, DOWN));
    if (shape && shape->mss_clamp && facts->syn && !frame_is_fragment(facts))
        forge_lower_mss(frame, facts, (uint16_t)(mtu - IP_AND_TCP_HEADERS));
}

void lane_stop(struct lane *lane)
{
    channel_stop(&lane->channels[UP]);
    channel_stop(&lane->channels[DOWN]);
    middlebox_stop(&lane->middlebox);
    free(lane->page_draws);
}
