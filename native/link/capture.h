/* Writes frames as pcapng. A failed write ends the program: a capture with holes would mislead. */
#pragma once

#include <stdint.h>
#include <stdio.h>

struct capture {
    struct label **labels;   /* a hash table; NULL until the first label */
    FILE *file;              /* NULL when not capturing */
    int64_t epoch_offset_ns; /* from the monotonic clock to the wall clock */
};

void capture_start(struct capture *capture, const char *path);

/* Comments on the frames to and from a client's address and port, or all its ports if `port` is 0,
 * until those get another label. The first frame gets all of `text`, and each its first word. */
void capture_label(struct capture *capture, uint32_t address, uint16_t port, const char *text);

/* `comment` may be NULL. */
void capture_write(struct capture *capture, int64_t time_ns, const uint8_t *frame, size_t length,
                   const char *comment);

/* Hands what is written to the kernel, so that it survives this program. */
void capture_flush(struct capture *capture);

void capture_stop(struct capture *capture);
