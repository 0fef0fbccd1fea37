/* What a trial fetches: one response, or a page with a connection for each of its origins.
 *
 *   response_bytes=    asks our server for the path of that name, and demands that many bytes
 *   authority= path=   asks a foreign server, whose every complete answer is a success
 *   page=ORIGIN:BYTES:AFTER,...  document=  profile=NAME,...
 *                      asks our server for each of those, once the request numbered AFTER has ended
 *
 * Each origin of a page has a profile, a thread and the next source port. It connects when its first
 * request is due, and stays open until the page ends. Before the trial's own answer, which has
 * document_ns=, each origin that connected gives one with the verb `connection`.
 */
#pragma once

#include "common/trial.h"

struct request {
    int64_t body_bytes;
    int origin, after;
    bool is_taken, has_ended;
};

struct origin {
    struct trial *trial;          /* of this connection alone */
    const char *authority, *path; /* both NULL unless the server is foreign */
    int wake_fd;                  /* for trial_poll: a request is due, or the page has ended */
    struct page *page;
    int number;
    size_t requests;
};

/* Runs `load` for each origin, and ends the trial. `prepare_thread` is as in `struct client`. */
void page_load(struct trial *trial, void (*prepare_thread)(void), void (*load)(struct origin *));

/* Call it once all is set up, and then start the timer. False if the page ended without it. */
bool origin_await_turn(struct origin *origin);

/* The next request that is due, or NULL. */
struct request *origin_take(struct origin *origin);

/* The path to ask for. `room` may come to hold it. */
const char *origin_path(const struct origin *origin, const struct request *request, char room[24]);

/* Checks a whole response, and makes those due that wait for it. `body_start` may be changed. */
bool origin_received(struct origin *origin, struct request *request, int status, int64_t body_bytes,
                     char *body_start);

/* Whether the page still needs its connections. */
bool origin_is_needed(struct origin *origin);
