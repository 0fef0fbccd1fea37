/* Times a program that is not ours: each trial runs it once, and watches its packets.
 *
 *   trial  ... arguments= start_limit_s= response_bytes=
 *
 * `arguments` is a file with a zero byte after each word of the command, and the limit is for its
 * first packet. If `source_port` is 0, no other trial under way may have the same `destination`.
 * `drivers/packet_timer.py` is the other end.
 */
#pragma once

#include "command/exchange.h"
#include "common/trial.h"

struct program {
    struct trial *trial; /* it starts with the program's first packet */
    struct exchange exchange;
    struct progress progress; /* of the exchange so far */
    int64_t start_limit_s, response_bytes, spawned_ns;
    pid_t pid;
    int tap, pipe;
    bool exited;
    size_t output_bytes;
    char output[1 << 17]; /* the end of what it has printed, and then a zero byte */
};

/* The `main` of a timer whose argument is the interface to watch. `measure` gets each program once
 * that has started. It says what the exchange is, follows it, stops it, and ends its trial. */
int serve_programs(int argc, char **argv, void (*measure)(struct program *));

/* The trial's deadline, or the limit for the first packet until that has come. */
int64_t program_deadline_ns(const struct program *program);

/* Waits for packets or output, and takes them in. False, with the trial ended, on a fault. */
bool program_follow(struct program *program, int64_t until_ns);

/* Marks the layers that ended in time, and says whether all did. `end_ns` is 0 for no response. */
bool program_mark_layers(struct program *program, int64_t end_ns);

/* Kills it unless it has exited, and returns its status as waitpid(2) gives it. */
int program_stop(struct program *program);
