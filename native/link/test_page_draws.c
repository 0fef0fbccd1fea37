#include "common/check.h"
#include "link/page_draws.h"
#include "link/random.h"

#include <stdlib.h>

static double draw(struct page_draws *page, uint16_t port, bool up, uint16_t payload)
{
    const struct frame_facts facts = {.tcp = true, .payload = payload};
    return random_unit(&page_draws_for(page, port, up, &facts)->loss);
}

/* The draw for the first packet of a response, after a server's flight of so many segments. */
static double first_of_response(uint16_t port, int segments)
{
    struct page_draws *page = page_draws_new(7, 0);
    draw(page, port, true, 300);
    for (int i = 0; i < segments; i++) {
        draw(page, port, false, 1448);
        draw(page, port, true, 0);
        draw(page, (uint16_t)(port + 1), false, 1448);
    }
    draw(page, port, true, 100);
    double found = draw(page, port, false, 1448);
    CHECK(draw(page, port, false, 1448) != found);
    free(page);
    return found;
}

int main(void)
{
    CHECK(first_of_response(1024, 3) == first_of_response(2048, 14));
    CHECK(first_of_response(1024, 3) != first_of_response(1025, 3));
    return 0;
}
