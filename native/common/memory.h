/* For programs that cannot go on without memory. The link must not pass its lack off as loss. */
#pragma once

#include <err.h>
#include <stdlib.h>

static inline void *or_exit(void *memory)
{
    if (!memory)
        errx(1, "out of memory");
    return memory;
}

/* Returns `items`, moved if need be, with room for one more than `count`. */
static inline void *with_room(void *items, size_t *capacity, size_t count, size_t item_size)
{
    if (count < *capacity)
        return items;
    *capacity = *capacity ? 2 * *capacity : 32;
    return or_exit(reallocarray(items, *capacity, item_size));
}
