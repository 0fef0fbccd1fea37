#include "link/channel.h"

#include "common/clock.h"
#include "common/memory.h"
#include "link/random.h"

#include <net/ethernet.h>
#include <string.h>
#include <sys/param.h>

#define CHANCE_BYTES 1500
#define REORDER_STREAMS (UINT64_C(1) << 32)
#define HELD_MIN_NS NS_PER_MS

static int64_t trace_period_ns(const struct shape *shape)
{
    return shape->trace_ms[shape->trace_length - 1] * NS_PER_MS;
}

struct draws draws_new(uint64_t seed, uint64_t stream)
{
    return (struct draws){.loss = random_stream(seed, 2 * stream + 1),
                          .jitter = random_stream(seed, 2 * stream + 2),
                          .reorder = random_stream(seed, REORDER_STREAMS + stream)};
}

void channel_start(struct channel *channel, const struct shape *shape, uint64_t seed,
                   uint64_t stream, int64_t now_ns)
{
    *channel = (struct channel){.shape = shape, .draws = draws_new(seed, stream), .chance = -1};
    if (!shape)
        return;
    /* A handshake is too short to forget its first state, so that comes from the long run. */
    channel->bad =
        random_unit(&channel->draws.loss) * (shape->to_bad + shape->to_good) < shape->to_bad;
    if (shape->trace_length) {
        uint64_t place = random_stream(seed, 0);
        double offset_ns = random_unit(&place) * (double)trace_period_ns(shape);
        channel->trace_origin_ns = now_ns - (int64_t)offset_ns;
    }
}

bool channel_choose(struct channel *channel, const char *fates)
{
    if (fates[strspn(fates, "01")])
        return false;
    free(channel->chosen);
    channel->chosen = or_exit(strdup(fates));
    channel->chosen_length = (int64_t)strlen(fates);
    return true;
}

void channel_stop(struct channel *channel)
{
    free(channel->chosen);
    free(channel->finish_ns);
    *channel = (struct channel){0};
}

/* As in netem, the loss depends on the state before the step. Every packet takes two draws
 * whatever the shape, so that what one seed loses at a low rate it also loses at a higher one. */
static bool is_lost(struct channel *channel, struct draws *draws)
{
    const struct shape *shape = channel->shape;
    double loss = random_unit(&draws->loss), step = random_unit(&draws->loss);
    bool lost = loss < (channel->bad ? shape->loss_bad : shape->loss_good);
    channel->bad = channel->bad ? step >= shape->to_good : step < shape->to_bad;
    if (channel->offered < channel->chosen_length)
        lost = channel->chosen[channel->offered] == '1';
    channel->offered++;
    return lost || (channel->offered >= shape->drop_first && channel->offered <= shape->drop_last);
}

bool channel_draw(struct channel *channel, struct draws *draws)
{
    const struct shape *shape = channel->shape;
    double swing = 2 * random_unit(&draws->jitter) - 1;
    channel->jitter_ns = (int64_t)(swing * (double)shape->jitter_ns);
    bool held = random_unit(&draws->reorder) < shape->reorder;
    channel->held_ns = held ? MAX(shape->delay_ns, HELD_MIN_NS) : 0;
    return is_lost(channel, draws);
}

static int64_t chance_time_ns(const struct channel *channel, int64_t chance)
{
    const struct shape *shape = channel->shape;
    int64_t length = (int64_t)shape->trace_length;
    return channel->trace_origin_ns + chance / length * trace_period_ns(shape) +
           shape->trace_ms[chance % length] * NS_PER_MS;
}

static int64_t first_chance_from(const struct channel *channel, int64_t time_ns)
{
    int64_t repeats = MAX(time_ns - channel->trace_origin_ns, 0) / trace_period_ns(channel->shape);
    int64_t low = channel->chance + 1;
    int64_t high = MAX(low, (repeats + 1) * (int64_t)channel->shape->trace_length);
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (chance_time_ns(channel, middle) < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* As in Mahimahi, IP packets share and span chances, and a chance that finds no packet is gone. */
static int64_t finish_by_trace(struct channel *channel, int64_t arrival_ns, size_t length)
{
    if (channel->chance < 0 || chance_time_ns(channel, channel->chance) < arrival_ns) {
        channel->chance = first_chance_from(channel, arrival_ns);
        channel->chance_room = CHANCE_BYTES;
    }
    size_t left = length - MIN(length, ETHER_HDR_LEN);
    while (left > channel->chance_room) {
        left -= channel->chance_room;
        channel->chance++;
        channel->chance_room = CHANCE_BYTES;
    }
    channel->chance_room -= left;
    return chance_time_ns(channel, channel->chance);
}

static int64_t finish_by_rate(const struct channel *channel, int64_t arrival_ns, size_t length)
{
    int64_t sending_ns = (int64_t)length * 8 * NS_PER_S / channel->shape->rate_bps;
    return MAX(arrival_ns, channel->last_finish_ns) + sending_ns;
}

/* False if the queue is full; otherwise `time_ns` moves on to the end of the packet's sending. */
static bool enqueue(struct channel *channel, int64_t *time_ns, size_t length)
{
    size_t limit = (size_t)channel->shape->queue;
    if (!channel->finish_ns)
        channel->finish_ns = or_exit(calloc(limit, sizeof *channel->finish_ns));
    while (channel->waiting && channel->finish_ns[channel->head] <= *time_ns) {
        channel->head = (channel->head + 1) % limit;
        channel->waiting--;
    }
    if (channel->waiting == limit)
        return false;
    *time_ns = channel->shape->trace_length ? finish_by_trace(channel, *time_ns, length)
                                            : finish_by_rate(channel, *time_ns, length);
    channel->finish_ns[(channel->head + channel->waiting++) % limit] = *time_ns;
    channel->last_finish_ns = *time_ns;
    return true;
}

enum fate channel_carry(struct channel *channel, int64_t arrival_ns, size_t length, int64_t *due_ns)
{
    const struct shape *shape = channel->shape;
    *due_ns = arrival_ns;
    if ((shape->rate_bps || shape->trace_length) && !enqueue(channel, due_ns, length))
        return FATE_QUEUE_FULL;
    channel->last_due_ns = MAX(*due_ns + shape->delay_ns + channel->jitter_ns, channel->last_due_ns);
    *due_ns = channel->last_due_ns + channel->held_ns;
    return FATE_SENT;
}
