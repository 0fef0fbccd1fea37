#include "link/middlebox.h"

#include "common/memory.h"

#include <sys/param.h>

#define VERDICTS_MAX 32768 /* more connections than can be under way at once */

static struct verdict *verdict_of(struct middlebox *middlebox, struct connection connection)
{
    for (size_t age = 1; age <= MIN(middlebox->count, VERDICTS_MAX); age++) {
        struct verdict *verdict = &middlebox->verdicts[(middlebox->count - age) % VERDICTS_MAX];
        const struct connection *known = &verdict->connection;
        if (known->port == connection.port && known->address == connection.address &&
            known->flow_serial == connection.flow_serial)
            return verdict;
    }
    if (middlebox->count < VERDICTS_MAX)
        middlebox->verdicts = with_room(middlebox->verdicts, &middlebox->capacity, middlebox->count,
                                        sizeof *middlebox->verdicts);
    struct verdict *verdict = &middlebox->verdicts[middlebox->count++ % VERDICTS_MAX];
    *verdict = (struct verdict){connection, HELLO_ABSENT};
    return verdict;
}

bool middlebox_blocks(struct middlebox *middlebox, struct connection connection,
                      const uint8_t *frame, const struct frame_facts *facts)
{
    struct verdict *verdict = verdict_of(middlebox, connection);
    if (facts->syn || verdict->hello == HELLO_ABSENT)
        verdict->hello = facts->payload ? hello_in(frame + facts->payload_offset, facts->payload,
                                                   facts->tcp)
                                        : HELLO_ABSENT;
    return verdict->hello == HELLO_CUT;
}

void middlebox_stop(struct middlebox *middlebox)
{
    free(middlebox->verdicts);
    *middlebox = (struct middlebox){0};
}
