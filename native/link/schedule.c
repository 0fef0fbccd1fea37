#include "link/schedule.h"

#include "common/memory.h"

static bool precedes(const struct parcel *a, const struct parcel *b)
{
    return a->due_ns != b->due_ns ? a->due_ns < b->due_ns : a->order < b->order;
}

void schedule_add(struct schedule *schedule, struct parcel *parcel)
{
    struct parcel **heap = schedule->heap =
        with_room(schedule->heap, &schedule->capacity, schedule->count, sizeof *heap);
    parcel->order = schedule->added++;
    size_t at = schedule->count++;
    for (; at > 0 && precedes(parcel, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = parcel;
}

const struct parcel *schedule_first(const struct schedule *schedule)
{
    return schedule->count ? schedule->heap[0] : NULL;
}

struct parcel *schedule_take(struct schedule *schedule, int64_t time_ns)
{
    if (!schedule->count || schedule->heap[0]->due_ns > time_ns)
        return NULL;
    struct parcel **heap = schedule->heap, *first = heap[0], *last = heap[--schedule->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < schedule->count; at = child) {
        if (child + 1 < schedule->count && precedes(heap[child + 1], heap[child]))
            child++;
        if (!precedes(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

void schedule_free(struct schedule *schedule)
{
    for (size_t i = 0; i < schedule->count; i++)
        free(schedule->heap[i]);
    free(schedule->heap);
}
