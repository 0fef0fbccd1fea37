#include "link/control.h"

#include "common/clock.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define QUIET_MAX_NS (86400 * NS_PER_S)

struct request {
    struct emulator *emulator;
    struct fields fields;
    int64_t now_ns;
};

static bool say_ok(const struct request *request)
{
    fputs("ok", request->emulator->out);
    return true;
}

static bool add_link(const struct request *request)
{
    struct emulator *emulator = request->emulator;
    int64_t up, down, captured;
    if (emulator->link_count == LINKS_MAX ||
        !fields_integer(&request->fields, "up", 1, INT_MAX, &up) ||
        !fields_integer(&request->fields, "down", 1, INT_MAX, &down) ||
        !fields_integer(&request->fields, "captured", 0, 1, &captured))
        return false;
    emulator->links[emulator->link_count++] =
        (struct link){.entry = {(int)up, (int)down}, .captured = captured};
    return say_ok(request);
}

static bool add_tap(const struct request *request)
{
    struct emulator *emulator = request->emulator;
    int64_t interface;
    if (emulator->tap_count == LINKS_MAX ||
        !fields_integer(&request->fields, "interface", 1, INT_MAX, &interface))
        return false;
    emulator->taps[emulator->tap_count++] = (int)interface;
    return say_ok(request);
}

static bool add_shape(const struct request *request)
{
    struct emulator *emulator = request->emulator;
    struct shape *shape = emulator->shape_count < SHAPES_MAX ? shape_read(&request->fields) : NULL;
    if (!shape)
        return false;
    emulator->shapes[emulator->shape_count++] = shape;
    return say_ok(request);
}

/* Reads a number from `min` to below `limit`, and steps over the separator after it. */
static bool take_index(const char **text, int min, int limit, int *number)
{
    char *end;
    long value = strtol(*text, &end, 10);
    if (end == *text || value < min || value >= limit)
        return false;
    *number = (int)value;
    *text = *end ? end + 1 : end;
    return true;
}

static bool take_lane(const struct emulator *emulator, const char **text, int *link,
                      const struct shape *shapes[2])
{
    if (!take_index(text, 0, emulator->link_count, link))
        return false;
    for (int direction = UP, shape; direction <= DOWN; direction++) {
        if (!take_index(text, -1, emulator->shape_count, &shape))
            return false;
        shapes[direction] = shape < 0 ? NULL : emulator->shapes[shape];
    }
    return true;
}

/* Starts the lanes of a request: for `flow`, or without one as the links' shared state. */
static bool start_lanes(const struct request *request, struct flow *flow)
{
    const char *lanes = fields_text(&request->fields, "lanes");
    int64_t seed;
    if (!lanes || !fields_integer(&request->fields, "seed", 0, INT64_MAX, &seed))
        return false;
    while (*lanes) {
        int link;
        const struct shape *shapes[2];
        if (!take_lane(request->emulator, &lanes, &link, shapes))
            return false;
        struct lane lane = lane_new(link, shapes, (uint64_t)seed, request->now_ns);
        if (flow) {
            if (flow->is_page)
                lane.page_draws = page_draws_new((uint64_t)seed, link);
            flow_add_lane(flow, lane);
        } else {
            lane_stop(&request->emulator->links[link].shared);
            request->emulator->links[link].shared = lane;
        }
    }
    return true;
}

static bool share(const struct request *request)
{
    return start_lanes(request, NULL) && say_ok(request);
}

/* True if the request chooses no losses, or valid ones for one of the flow's lanes. */
static bool choose_losses(const struct request *request, struct flow *flow)
{
    if (!fields_text(&request->fields, "pattern_link"))
        return true;
    int64_t link;
    if (!fields_integer(&request->fields, "pattern_link", 0, LINKS_MAX, &link))
        return false;
    struct lane *lane = flow_lane(flow, flow->pattern_link = (int)link);
    for (enum direction direction = UP; direction <= DOWN; direction++) {
        const char *fates = fields_text(&request->fields, direction == UP ? "up" : "down");
        if (!fates || !lane || !channel_choose(&lane->channels[direction], fates))
            return false;
    }
    int64_t start_ns;
    if (fields_integer(&request->fields, "first_outage_ns", 0, INT64_MAX, &start_ns))
        outages_choose_first(&lane->outages, start_ns);
    return true;
}

static bool read_client(const struct request *request, struct flow *flow)
{
    const char *address = fields_text(&request->fields, "address");
    flow->any_port = fields_text(&request->fields, "any_port");
    return address ? inet_pton(AF_INET, address, &flow->address) == 1 : !flow->any_port;
}

static bool open_flow(const struct request *request)
{
    struct emulator *emulator = request->emulator;
    int64_t port, quiet_ns;
    if (!fields_integer(&request->fields, "port", 1, UINT16_MAX, &port) ||
        !fields_integer(&request->fields, "quiet_ns", 0, QUIET_MAX_NS, &quiet_ns) ||
        emulator->flow_at[port])
        return false;
    struct flow *flow = flow_new(++emulator->flows_opened, (uint16_t)port, quiet_ns);
    int64_t protected_ns = 0;
    fields_integer(&request->fields, "protected_ns", 0, QUIET_MAX_NS, &protected_ns);
    flow->is_page = fields_text(&request->fields, "page");
    flow->opened_ns = request->now_ns;
    flow->protected_until_ns = request->now_ns + protected_ns;
    if ((fields_text(&request->fields, "lanes") && !start_lanes(request, flow)) ||
        !choose_losses(request, flow) || !read_client(request, flow)) {
        flow_free(flow);
        return false;
    }
    emulator_add_flow(emulator, flow);
    return say_ok(request);
}

static bool close_flow(const struct request *request)
{
    struct emulator *emulator = request->emulator;
    int64_t port, end_ns;
    if (!fields_integer(&request->fields, "port", 1, UINT16_MAX, &port) ||
        !fields_integer(&request->fields, "end_ns", 0, INT64_MAX, &end_ns) ||
        !emulator->flow_at[port])
        return false;
    say_ok(request);
    struct flow *flow = emulator->flow_at[port];
    int64_t client_port = 0, timeline_ns = end_ns;
    fields_integer(&request->fields, "client_port", 1, UINT16_MAX, &client_port);
    fields_integer(&request->fields, "timeline_ns", 0, INT64_MAX, &timeline_ns);
    flow_report(flow, end_ns, emulator->out);
    flow_report_timeline(flow, timeline_ns, (uint16_t)client_port, emulator->out);
    int64_t mark_ns = end_ns;
    fields_integer(&request->fields, "mark_ns", 0, INT64_MAX, &mark_ns);
    if (flow->pattern_link >= 0)
        flow_report_pattern(flow, mark_ns, end_ns, emulator->out);
    emulator_remove_flow(emulator, flow);
    capture_flush(&emulator->capture); /* so that no trial has its row but lacks its packets */
    return true;
}

static bool capture(const struct request *request)
{
    const char *path = fields_text(&request->fields, "path");
    capture_stop(&request->emulator->capture);
    if (path)
        capture_start(&request->emulator->capture, path);
    return say_ok(request);
}

static bool label(const struct request *request)
{
    const char *address = fields_text(&request->fields, "address");
    const char *text = fields_text(&request->fields, "text");
    struct in_addr client;
    int64_t port;
    if (!address || !text || inet_pton(AF_INET, address, &client) != 1 ||
        !fields_integer(&request->fields, "port", 0, UINT16_MAX, &port))
        return false;
    capture_label(&request->emulator->capture, client.s_addr, (uint16_t)port, text);
    return say_ok(request);
}

static bool stats(const struct request *request)
{
    const struct emulator *emulator = request->emulator;
    say_ok(request);
    fprintf(emulator->out,
            "\tsent=%" PRId64 "\tlate=%" PRId64 "\tlate_max_ns=%" PRId64 "\tmissed=%" PRId64
            "\twaiting=%zu",
            emulator->sent, emulator->late, emulator->late_max_ns, emulator->missed,
            emulator->schedule.count);
    return true;
}

static const struct {
    const char *verb;
    bool (*run)(const struct request *request);
} commands[] = {
    {"link", add_link},  {"tap", add_tap},      {"shape", add_shape}, {"share", share},
    {"open", open_flow}, {"close", close_flow}, {"capture", capture}, {"stats", stats},
    {"label", label},
};

void control_execute(struct emulator *emulator, char *line, int64_t now_ns)
{
    struct request request = {.emulator = emulator, .now_ns = now_ns};
    bool done = false;
    if (fields_parse(&request.fields, line))
        for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
            if (strcmp(commands[i].verb, request.fields.verb) == 0)
                done = commands[i].run(&request);
    fputs(done ? "\n" : "error\n", emulator->out);
}
