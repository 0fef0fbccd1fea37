#include "link/shape.h"

#include "common/clock.h"
#include "link/memory.h"

#define DELAY_MAX_NS (3600 * NS_PER_S)
#define RATE_MAX_BPS INT64_C(1000000000000)
#define QUEUE_MAX 1000000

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
