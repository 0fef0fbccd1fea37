/* The link's reading of frames, and all that it makes of them, with every fault in turn.
 * The first byte chooses the faults. Then each frame has two bytes for its way and its length. */
#include "common/fields.c"
#include "common/frame.c"
#include "link/capture.c"
#include "link/channel.c"
#include "link/control.c"
#include "link/emulator.c"
#include "link/flow.c"
#include "link/forge.c"
#include "link/hello.c"
#include "link/lane.c"
#include "link/middlebox.c"
#include "link/outages.c"
#include "link/page_draws.c"
#include "link/schedule.c"
#include "link/shape.c"

#include <assert.h>
#include <stdarg.h>

#define PATH_MTU 100

/* Takes libcrypto's place, and checks the lengths that the real function relies on. */
void initial_unprotect(uint8_t *packet, size_t number_at, size_t length)
{
    assert(6u + packet[5] <= number_at && number_at + INITIAL_PROTECTED_MIN <= length);
}

static void check_sent(void *narrow, int interface, const uint8_t *frame, size_t length)
{
    struct frame_facts facts = frame_read(frame, length);
    assert(interface == 1 || interface == 2);
    assert((size_t)facts.payload_offset + facts.payload <= length);
    assert(!*(bool *)narrow || facts.ip_length <= PATH_MTU || facts.from_router || facts.reset);
}

__attribute__((format(printf, 2, 3))) static void order(struct emulator *emulator, const char *form,
                                                        ...)
{
    char line[400];
    va_list values;
    va_start(values, form);
    vsnprintf(line, sizeof line, form, values);
    va_end(values);
    control_execute(emulator, line, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct emulator *emulator;
    static bool narrow;
    if (!emulator) {
        emulator = or_exit(calloc(1, sizeof *emulator));
        emulator->transmit = check_sent, emulator->context = &narrow;
        emulator->out = emulator->capture.file = or_exit(fopen("/dev/null", "w"));
        order(emulator, "link\tup=1\tdown=2\tcaptured=1");
        order(emulator, "label\taddress=0.0.0.0\tport=0\ttext=trial=1 role=sample");
        for (int faults = 0; faults < 48; faults++)
            order(emulator,
                  "shape\tdelay_ns=1\tjitter_ns=0\trate_bps=0\tqueue=1\tto_bad=0\tto_good=0"
                  "\tloss_bad=0\tloss_good=0\tdrop_first=0\tdrop_last=0\tpath_mtu=%d\ticmp=%d"
                  "\tmss_clamp=%d\tdrop_fragments=%d\tmiddlebox=%d",
                  faults & 1 ? PATH_MTU : UINT16_MAX, faults >> 1 & 1, faults >> 2 & 1,
                  faults >> 3 & 1, faults >> 4);
        assert(emulator->shape_count == 48);
    }
    if (!size)
        return 0;
    int faults = data[0] % 48;
    narrow = faults & 1;
    order(emulator, "share\tseed=1\tlanes=0:%d:%d", faults, faults);
    order(emulator, "open\tport=1\taddress=0.0.0.0\tany_port=1\tquiet_ns=1\tseed=1\tlanes=0:%d:%d"
                    "\tpattern_link=0\tup=01\tdown=01", faults, faults);
    for (size_t at = 1, length; at + 2 < size; at += 2 + length) {
        length = MIN(1 + (size_t)((data[at] & 0x7f) << 8 | data[at + 1]), size - at - 2);
        /* Of exact length, so that a read past its end is caught. */
        uint8_t *frame = memcpy(or_exit(malloc(length)), data + at + 2, length);
        emulator_receive(emulator, 1 + (data[at] >> 7), frame, length, 0);
        free(frame);
        while (emulator_release(emulator, NS_PER_S))
            ;
    }
    assert(emulator->flow_at[1]->in_flight == 0);
    order(emulator, "close\tport=1\tend_ns=1");
    return 0;
}
