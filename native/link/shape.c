#include "link/shape.h"

#include "common/clock.h"
#include "common/memory.h"

#define DELAY_MAX_NS (3600 * NS_PER_S)
#define RATE_MAX_BPS INT64_C(1000000000000)
#define QUEUE_MAX 1000000
#define PATH_MTU_MIN 68 /* the longest IP header, and the least that a fragment holds */
#define OUTAGE_MIN_NS (100 * NS_PER_US)

bool shape_read_trace(struct shape *shape, FILE *file)
{
    size_t capacity = 0;
    unsigned long last = 0;
    for (char line[32]; fgets(line, sizeof line, file);) {
        char *end;
        unsigned long time = strtoul(line, &end, 10);
        if (end == line || *end != '\n' || time < last || time > UINT32_MAX)
            return false;
        shape->trace_ms =
            with_room(shape->trace_ms, &capacity, shape->trace_length, sizeof *shape->trace_ms);
        shape->trace_ms[shape->trace_length++] = (uint32_t)(last = time);
    }
    return last > 0 && !ferror(file);
}

static bool read_trace_at(struct shape *shape, const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    bool valid = shape_read_trace(shape, file);
    fclose(file);
    return valid;
}

static bool read_outages(struct shape *shape, const struct fields *fields)
{
    return !fields_text(fields, "outage_ns") ||
           (fields_integer(fields, "outage_ns", OUTAGE_MIN_NS, INT64_MAX, &shape->outage_ns) &&
            fields_probability(fields, "outage_share", &shape->outage_share));
}

/* A fault that is left out is off. */
static bool read_fault(const struct fields *fields, const char *key, int64_t min, int64_t max,
                       int64_t *value)
{
    return !fields_text(fields, key) || fields_integer(fields, key, min, max, value);
}

static bool read_faults(struct shape *shape, const struct fields *fields)
{
    return read_fault(fields, "path_mtu", PATH_MTU_MIN, UINT16_MAX, &shape->path_mtu) &&
           read_fault(fields, "icmp", 0, 1, &shape->icmp) &&
           read_fault(fields, "mss_clamp", 0, 1, &shape->mss_clamp) &&
           read_fault(fields, "drop_fragments", 0, 1, &shape->drop_fragments) &&
           read_fault(fields, "middlebox", MIDDLEBOX_NONE, MIDDLEBOX_RESETS, &shape->middlebox) &&
           (!fields_text(fields, "reorder") || fields_probability(fields, "reorder", &shape->reorder));
}

struct shape *shape_read(const struct fields *fields)
{
    struct shape *shape = or_exit(calloc(1, sizeof *shape));
    const char *trace = fields_text(fields, "trace");
    if (fields_integer(fields, "delay_ns", 0, DELAY_MAX_NS, &shape->delay_ns) &&
        fields_integer(fields, "jitter_ns", 0, shape->delay_ns, &shape->jitter_ns) &&
        fields_integer(fields, "rate_bps", 0, RATE_MAX_BPS, &shape->rate_bps) &&
        fields_integer(fields, "queue", 1, QUEUE_MAX, &shape->queue) &&
        fields_probability(fields, "to_bad", &shape->to_bad) &&
        fields_probability(fields, "to_good", &shape->to_good) &&
        fields_probability(fields, "loss_bad", &shape->loss_bad) &&
        fields_probability(fields, "loss_good", &shape->loss_good) &&
        fields_integer(fields, "drop_first", 0, INT64_MAX, &shape->drop_first) &&
        fields_integer(fields, "drop_last", shape->drop_first, INT64_MAX, &shape->drop_last) &&
        read_outages(shape, fields) && read_faults(shape, fields) &&
        (!trace || read_trace_at(shape, trace)))
        return shape;
    shape_free(shape);
    return NULL;
}

void shape_free(struct shape *shape)
{
    if (shape)
        free(shape->trace_ms);
    free(shape);
}
