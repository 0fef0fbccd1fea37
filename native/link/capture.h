/* Writes frames as pcapng. A failed write ends the program: a capture with holes would mislead. */
#ifndef PQSHAKE_CAPTURE_H
#define PQSHAKE_CAPTURE_H

#include <stdint.h>
#include <stdio.h>

struct capture {
    FILE *file;              /* NULL when not capturing */
    int64_t epoch_offset_ns; /* from the monotonic clock to the wall clock */
};

void capture_start(struct capture *capture, const char *path);

/* `comment` may be NULL. */
void capture_write(struct capture *capture, int64_t time_ns, const uint8_t *frame, size_t length,
                   const char *comment);

void capture_stop(struct capture *capture);

#endif
