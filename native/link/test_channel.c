#include "common/check.h"
#include "common/clock.h"
#include "link/channel.h"
#include "link/outages.h"
#include "link/random.h"

#include <math.h>
#include <string.h>

static struct channel started(const struct shape *shape, uint64_t seed, uint64_t stream)
{
    struct channel channel;
    channel_start(&channel, shape, seed, stream, 0);
    return channel;
}

static bool lost(struct channel *channel)
{
    return channel_draw(channel, &channel->draws);
}

static int64_t due_ns(struct channel *channel, int64_t arrival_ns, size_t length)
{
    int64_t due;
    return !lost(channel) && channel_carry(channel, arrival_ns, length, &due) == FATE_SENT ? due : -1;
}

static uint64_t pattern(double loss, uint64_t seed, uint64_t stream)
{
    struct shape shape = {.loss_good = loss};
    struct channel channel = started(&shape, seed, stream);
    uint64_t bits = 0;
    for (int i = 0; i < 64; i++)
        bits = bits << 1 | lost(&channel);
    return bits;
}

static void a_seed_and_a_stream_fix_the_losses(void)
{
    CHECK(pattern(0.5, 7, 0) == pattern(0.5, 7, 0));
    CHECK(pattern(0.5, 7, 0) != pattern(0.5, 8, 0));
    CHECK(pattern(0.5, 7, 0) != pattern(0.5, 7, 1));
    CHECK(pattern(0, 7, 0) == 0 && pattern(1, 7, 0) == UINT64_MAX);
    CHECK((pattern(0.2, 7, 0) & ~pattern(0.5, 7, 0)) == 0);
}

static void gilbert_elliott_has_the_rate_and_bursts_of_theory(void)
{
    struct shape stable = {.to_bad = 0.1, .to_good = 0.5, .loss_bad = 0.7, .loss_good = 0.1};
    struct channel channel = started(&stable, 1, 0);
    double losses = 0, bursts = 0;
    for (int i = 0, before = 0; i < 1000000; i++) {
        int now = lost(&channel);
        losses += now;
        bursts += now && !before;
        before = now;
    }
    CHECK(fabs(losses / 1e6 - 0.2) < 0.002);
    CHECK(fabs(losses / bursts - 1 / 0.7) < 0.01);
}

static void the_first_packet_already_has_the_long_run_loss(void)
{
    struct shape shape = {.to_bad = 0.01, .to_good = 0.03, .loss_bad = 1};
    double losses = 0;
    for (uint64_t seed = 0; seed < 100000; seed++) {
        struct channel channel = started(&shape, seed, 0);
        losses += lost(&channel);
    }
    CHECK(fabs(losses / 1e5 - 0.25) < 0.005);
}

static void outages_have_their_share_and_length_however_often_they_are_asked(void)
{
    struct outages often = outages_new(0.02, 50 * NS_PER_MS, 1), seldom = often;
    double out = 0, starts = 0, steps = 1e7; /* 4,000 outages, so a standard error of 2.2% */
    for (int64_t ms = 0, before = 0; ms < steps; ms++) {
        bool now = outages_at(&often, ms * NS_PER_MS);
        CHECK(ms % 997 || now == outages_at(&seldom, (ms + 12345) * NS_PER_MS));
        out += now;
        starts += now && !before;
        before = now;
    }
    CHECK(fabs(out / steps / 0.02 - 1) < 0.09 && fabs(out / starts / 50 - 1) < 0.07);
}

static void the_first_outage_is_drawn_from_the_long_run_or_chosen(void)
{
    double out = 0;
    for (uint64_t seed = 0; seed < 100000; seed++) {
        struct outages drawn = outages_new(0.25, NS_PER_S, random_stream(seed, 0)), chosen = drawn;
        struct outages never = outages_new(0, NS_PER_S, seed), always = outages_new(1, NS_PER_S, seed);
        out += outages_at(&drawn, 5);
        outages_choose_first(&chosen, (int64_t)seed % 2);
        CHECK(outages_at(&chosen, 5) == !(seed % 2) && outages_at(&chosen, 6));
        for (int64_t time_ns = 0; time_ns < 10 * NS_PER_S; time_ns += 5 * NS_PER_S)
            CHECK(!outages_at(&never, time_ns) && outages_at(&always, time_ns));
    }
    CHECK(fabs(out / 1e5 - 0.25) < 0.005);
}

static void a_reordered_packet_is_held_for_one_more_delay_and_changes_no_loss(void)
{
    struct shape plain = {.delay_ns = 5 * NS_PER_MS, .loss_good = 0.1}, shape = plain;
    shape.reorder = 0.05;
    struct channel in_order = started(&plain, 1, 0), channel = started(&shape, 1, 0);
    double held = 0;
    for (int64_t i = 0; i < 100000; i++) {
        int64_t late_ns = due_ns(&channel, i, 100) - due_ns(&in_order, i, 100);
        CHECK(late_ns == 0 || late_ns == shape.delay_ns);
        held += late_ns > 0;
    }
    CHECK(fabs(held / 9e4 - 0.05) < 0.003);
}

static void exactly_the_named_packets_are_dropped(void)
{
    struct shape shape = {.drop_first = 3, .drop_last = 4};
    struct channel channel = started(&shape, 1, 0);
    for (int k = 1; k < 10; k++)
        CHECK(lost(&channel) == (k == 3 || k == 4));
}

static void a_rate_serialises_and_a_full_queue_drops(void)
{
    struct shape shape = {.delay_ns = 50 * NS_PER_MS, .rate_bps = 8000000, .queue = 2};
    struct channel channel = started(&shape, 1, 0);
    CHECK(due_ns(&channel, 0, 1000) == 51 * NS_PER_MS);
    CHECK(due_ns(&channel, 0, 1000) == 52 * NS_PER_MS);
    CHECK(due_ns(&channel, 0, 1000) == -1);
    CHECK(due_ns(&channel, NS_PER_MS, 1000) == 53 * NS_PER_MS);
    CHECK(due_ns(&channel, 10 * NS_PER_MS, 2000) == 62 * NS_PER_MS);
    channel_stop(&channel);
}

static void any_traffic_keeps_order_rate_and_the_bound_of_the_queue(void)
{
    for (uint64_t seed = 0; seed < 300; seed++) {
        uint64_t random = seed;
        struct shape shape = {.delay_ns = (int64_t)(random_next(&random) % 20000000),
                              .rate_bps = (int64_t)(20000 + random_next(&random) % 10000000),
                              .queue = (int64_t)(1 + random_next(&random) % 20)};
        shape.jitter_ns = seed % 2 ? shape.delay_ns : 0;
        struct channel channel = started(&shape, seed, 0);
        int64_t arrival = 0, last = 0, slowest = 1514 * 8 * NS_PER_S / shape.rate_bps;
        for (int i = 0; i < 500; i++) {
            arrival += (int64_t)(random_next(&random) % 1000000);
            size_t length = 60 + random_next(&random) % 1455;
            int64_t sending = (int64_t)length * 8 * NS_PER_S / shape.rate_bps;
            int64_t due = due_ns(&channel, arrival, length);
            if (due < 0)
                continue;
            CHECK(due >= last + (shape.jitter_ns ? 0 : sending));
            CHECK(due >= arrival + sending + shape.delay_ns - shape.jitter_ns);
            CHECK(due <= arrival + shape.queue * slowest + shape.delay_ns + shape.jitter_ns);
            last = due;
        }
        channel_stop(&channel);
    }
}

static void packets_share_and_span_the_chances_of_a_trace(void)
{
    uint32_t trace[] = {2, 2, 10};
    struct shape shape = {.trace_ms = trace, .trace_length = 3, .queue = 100};
    struct channel channel = started(&shape, 1, 0);
    CHECK(channel.trace_origin_ns <= 0 && channel.trace_origin_ns > -10 * NS_PER_MS);
    channel.trace_origin_ns = 0;
    CHECK(due_ns(&channel, 0, 1014) == 2 * NS_PER_MS);
    CHECK(due_ns(&channel, 0, 1514) == 2 * NS_PER_MS);
    CHECK(due_ns(&channel, 0, 514) == 2 * NS_PER_MS);
    CHECK(due_ns(&channel, 0, 54) == 10 * NS_PER_MS);
    CHECK(due_ns(&channel, 11 * NS_PER_MS, 54) == 12 * NS_PER_MS);
    CHECK(due_ns(&channel, 1003 * NS_PER_MS, 1514) == 1010 * NS_PER_MS);
    channel_stop(&channel);
}

static bool is_trace(char *text, size_t length)
{
    FILE *file = fmemopen(text, length, "r");
    struct shape shape = {.queue = 4};
    bool valid = shape_read_trace(&shape, file);
    if (valid) {
        struct channel channel = started(&shape, 1, 0);
        CHECK(due_ns(&channel, NS_PER_S, 1514) >= NS_PER_S);
        channel_stop(&channel);
    }
    free(shape.trace_ms);
    fclose(file);
    return valid;
}

static void a_trace_must_rise_and_no_text_crashes_its_reader(void)
{
    char good[] = "0\n5\n5\n", falling[] = "5\n4\n", zero[] = "0\n", word[] = "1\nx\n";
    CHECK(is_trace(good, strlen(good)));
    CHECK(!is_trace(falling, strlen(falling)) && !is_trace(zero, 2) && !is_trace(word, 4));
    for (uint64_t seed = 0; seed < 20000; seed++) {
        uint64_t random = seed;
        char text[48];
        for (size_t i = 0; i < sizeof text; i++)
            text[i] = "0123456789\n\n\n- "[random_next(&random) % 16];
        is_trace(text, 1 + seed % sizeof text);
    }
}

int main(void)
{
    RUN(a_seed_and_a_stream_fix_the_losses);
    RUN(gilbert_elliott_has_the_rate_and_bursts_of_theory);
    RUN(the_first_packet_already_has_the_long_run_loss);
    RUN(outages_have_their_share_and_length_however_often_they_are_asked);
    RUN(the_first_outage_is_drawn_from_the_long_run_or_chosen);
    RUN(a_reordered_packet_is_held_for_one_more_delay_and_changes_no_loss);
    RUN(exactly_the_named_packets_are_dropped);
    RUN(a_rate_serialises_and_a_full_queue_drops);
    RUN(any_traffic_keeps_order_rate_and_the_bound_of_the_queue);
    RUN(packets_share_and_span_the_chances_of_a_trace);
    RUN(a_trace_must_rise_and_no_text_crashes_its_reader);
    return 0;
}
