#include "link/page_draws.h"

#include "common/memory.h"
#include "common/reader.h"
#include "link/random.h"

#define PAGE_STREAMS (UINT64_C(3) << 32)

enum { ORIGINS = 256 };
enum kind { HANDSHAKE, DATA, ACKNOWLEDGEMENT, KINDS };

struct page_draws {
    struct origin {
        bool server_spoke, client_answered;
        struct draws draws[2][KINDS];
    } origins[ORIGINS];
};

struct page_draws *page_draws_new(uint64_t seed, int link)
{
    struct page_draws *page = or_exit(calloc(1, sizeof *page));
    uint64_t own_seed = random_stream(seed, PAGE_STREAMS + (uint64_t)link), stream = 0;
    for (int origin = 0; origin < ORIGINS; origin++)
        for (int up = 0; up < 2; up++)
            for (int kind = 0; kind < KINDS; kind++)
                page->origins[origin].draws[up][kind] = draws_new(own_seed, stream++);
    return page;
}

struct draws *page_draws_for(struct page_draws *page, uint16_t client_port, bool up,
                             const struct frame_facts *facts)
{
    struct origin *origin = &page->origins[client_port % ORIGINS];
    if (!facts->tcp)
        return &origin->draws[up][facts->first_byte & QUIC_LONG_HEADER ? HANDSHAKE : DATA];
    origin->server_spoke |= facts->payload && !up;
    origin->client_answered |= facts->payload && up && origin->server_spoke;
    enum kind kind = origin->client_answered ? DATA : HANDSHAKE;
    return &origin->draws[up][facts->payload || facts->syn ? kind : ACKNOWLEDGEMENT];
}
