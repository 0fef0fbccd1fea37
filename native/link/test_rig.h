/* An emulator with one link, for a test program to drive by hand. */
#pragma once

#include "common/check.h"
#include "common/clock.h"
#include "link/control.h"
#include "link/initial.h"

#include <string.h>

enum { CLIENT_SIDE = 1, SERVER_SIDE = 2, FRAME_BYTES = 100, ACK = 0x10, SYN = 0x02, RESET = 0x04 };

/* Shape 0 delays by 5 ms; shape 1 does too, and drops the second packet. */
#define SHAPE                                                                       \
    "shape\tdelay_ns=5000000\tjitter_ns=0\trate_bps=0\tqueue=9\tto_bad=0\tto_good=0" \
    "\tloss_bad=0\tloss_good=0"

static struct emulator *emulator;
static char *said;
static size_t said_length, heard;
static int sent[3];

/* The Initial packets of these tests are not protected. */
void initial_unprotect(uint8_t *packet, size_t number_at, size_t length)
{
    (void)packet, (void)number_at, (void)length;
}

static inline void count_frame(void *context, int interface, const uint8_t *frame, size_t length)
{
    (void)context, (void)frame, (void)length;
    sent[interface % 3]++;
}

/* What the emulator has said since the last call. */
static inline const char *news(void)
{
    fflush(emulator->out);
    const char *text = said + heard;
    heard = said_length;
    return text;
}

static inline const char *command(const char *text)
{
    char *line = strdup(text);
    control_execute(emulator, line, 0);
    free(line);
    return news();
}

static inline void set_up(void)
{
    emulator = calloc(1, sizeof *emulator);
    emulator->transmit = count_frame;
    emulator->out = open_memstream(&said, &said_length);
    heard = 0;
    memset(sent, 0, sizeof sent);
    CHECK(strcmp(command("link\tup=1\tdown=2\tcaptured=1"), "ok\n") == 0);
    CHECK(strcmp(command(SHAPE "\tdrop_first=0\tdrop_last=0"), "ok\n") == 0);
    CHECK(strcmp(command(SHAPE "\tdrop_first=2\tdrop_last=2"), "ok\n") == 0);
}

static inline void tear_down(void)
{
    fclose(emulator->out);
    free(said);
    emulator_free(emulator);
}

static inline void make_frame(uint8_t frame[FRAME_BYTES], int side, int port, uint8_t flags)
{
    memset(frame, 0, FRAME_BYTES);
    frame[12] = 0x08, frame[14] = 0x45, frame[17] = FRAME_BYTES - 14, frame[23] = 6;
    frame[side == CLIENT_SIDE ? 35 : 37] = (uint8_t)port;
    frame[46] = 0x50, frame[47] = flags;
}

static inline void offer(int side, int port, uint8_t flags, int64_t time_ms)
{
    uint8_t frame[FRAME_BYTES];
    make_frame(frame, side, port, flags);
    emulator_receive(emulator, side, frame, sizeof frame, time_ms * NS_PER_MS);
}

/* The client has the address 0.0.0.HOST. */
static inline void offer_from(int host, int side, int port, uint8_t flags)
{
    uint8_t frame[FRAME_BYTES];
    make_frame(frame, side, port, flags);
    frame[side == CLIENT_SIDE ? 29 : 33] = (uint8_t)host;
    emulator_receive(emulator, side, frame, sizeof frame, 0);
}

static inline void run_until(int64_t time_ms)
{
    while (emulator_release(emulator, time_ms * NS_PER_MS))
        ;
    emulator_check_sleep(emulator, time_ms * NS_PER_MS);
}
