/* What every timing client shares: it reads trials from standard input, runs each in a thread of
 * its own, and answers each with one line on standard output.
 *
 *   trial  id= source= source_port= destination= destination_port= deadline_ns= ...
 *   done   id= status= error= end_ns= client_cpu_ns= start_ns= [tcp_ns= hello_ns= ...]
 *          [first_byte_ns=] ...
 *
 * Times are readings of CLOCK_MONOTONIC. `drivers/client.py` is the other end.
 */
#pragma once

#include "common/clock.h"
#include "common/fields.h"

#include <netinet/in.h>
#include <pthread.h>

/* The end of each layer, in order. */
enum mark { MARK_TCP, MARK_HELLO, MARK_TLS, MARK_REQUEST, MARK_RESPONSE, MARK_COUNT };

/* A fault is the harness's own failure: it stops the run and is never a result. */
enum status { STATUS_OK, STATUS_TIMEOUT, STATUS_FAILED, STATUS_FAULT };

struct trial {
    struct fields request;
    struct sockaddr_in source, destination;
    int64_t id, deadline_ns;

    int64_t start_ns, end_ns, cpu_ns, first_byte_ns, marks[MARK_COUNT];
    enum status status;
    char error[800];
    char extra[1024];
};

struct client {
    /* Optional. Runs once in each thread, so that no trial pays for per-thread set-up. */
    void (*prepare_thread)(void);
    /* Sets up, calls trial_start, marks the layers, and cleans up. */
    void (*run)(struct trial *trial);
};

/* Prints "ready", and serves trials until standard input ends. Returns the exit status. */
int serve_trials(const struct client *client);

/* False unless the two fields hold an IPv4 address and a port. */
bool read_address(const struct fields *request, const char *host_key, const char *port_key,
                  struct sockaddr_in *address);

/* Starts a thread with room for any algorithm. */
bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

/* Starts the timer and the deadline: call it right before the first packet is sent. */
void trial_start(struct trial *trial);

/* Records the end of a layer; MARK_RESPONSE ends the trial. Past the deadline it records a timeout
 * instead, and returns false. */
bool trial_mark(struct trial *trial, enum mark mark);

/* Call it whenever bytes of the response arrive. It records the time of the first. */
void trial_mark_first_byte(struct trial *trial);

/* Nanoseconds until the deadline; never negative. */
int64_t trial_remaining_ns(const struct trial *trial);

/* Waits for poll events on `fd`. False, with the trial ended, at the deadline. */
bool trial_wait(struct trial *trial, int fd, short events);

/* The same, but it also returns after `most_ns`, or for the eventfd `wake_fd`, which it clears. */
bool trial_poll(struct trial *trial, int fd, short events, int wake_fd, int64_t most_ns);

/* Ends the trial without success, and returns false. The first such end stands. */
bool trial_stop(struct trial *trial, enum status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Adds a field to the answer. */
void trial_report(struct trial *trial, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Writes the trial's line. serve_trials does that with the verb `done`. */
void trial_answer(const struct trial *trial, const char *verb);
