/* Raw frames on every interface of the emulator's own network namespace. */
#pragma once

#include "link/emulator.h"

struct wire {
    int fd;
    uint8_t *ring;
    size_t slot_bytes, slots, next;
    int64_t missed;
};

/* Ends the program on failure. */
void wire_open(struct wire *wire, size_t mtu);

bool wire_has_frame(const struct wire *wire);

/* Hands the waiting frames to the emulator, stamped with the kernel's time of arrival. */
void wire_drain(struct wire *wire, struct emulator *emulator);

/* For `emulator.transmit`. */
void wire_transmit(void *wire, int interface, const uint8_t *frame, size_t length);

/* The frames that could not be received or sent, so far. */
int64_t wire_missed(struct wire *wire);
