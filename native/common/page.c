#include "common/page.h"

#include <errno.h>
#include <inttypes.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

enum { MOST_ORIGINS = 256, HTTP_OK = 200 };

/* An origin of a page, with the thread that loads it. */
struct loader {
    struct origin origin;
    struct trial trial;
    pthread_t thread;
    bool has_thread, is_ready;
};

struct page {
    struct trial *trial;
    void (*prepare_thread)(void);
    void (*load)(struct origin *);
    struct request *requests;
    size_t request_count, ended_count;
    struct loader *loaders; /* none for a single response */
    int origin_count;
    int64_t document, document_ns;

    sem_t ready;
    pthread_mutex_t lock;
    bool has_ended;
    const struct trial *stopped; /* the first connection that ended without success */
};

static void wake(const struct page *page, int origin)
{
    if (page->loaders)
        eventfd_write(page->loaders[origin].origin.wake_fd, 1);
}

/* The lock must be held. */
static void end_page(struct page *page)
{
    page->has_ended = true;
    for (int origin = 0; origin < page->origin_count; origin++)
        wake(page, origin);
}

/* The lock must be held. */
static struct request *next_due(const struct origin *origin)
{
    struct request *requests = origin->page->requests;
    for (struct request *each = requests; each < requests + origin->page->request_count; each++)
        if (each->origin == origin->number && !each->is_taken &&
            (each->after < 0 || requests[each->after].has_ended))
            return each;
    return NULL;
}

struct request *origin_take(struct origin *origin)
{
    pthread_mutex_lock(&origin->page->lock);
    struct request *request = next_due(origin);
    if (request)
        request->is_taken = true;
    pthread_mutex_unlock(&origin->page->lock);
    return request;
}

bool origin_is_needed(struct origin *origin)
{
    pthread_mutex_lock(&origin->page->lock);
    bool has_ended = origin->page->has_ended;
    pthread_mutex_unlock(&origin->page->lock);
    return !has_ended;
}

const char *origin_path(const struct origin *origin, const struct request *request, char room[24])
{
    snprintf(room, 24, "/%" PRId64, request->body_bytes);
    return origin->path ? origin->path : room;
}

static void say_ready(struct loader *loader)
{
    if (!loader->is_ready)
        sem_post(&loader->origin.page->ready);
    loader->is_ready = true;
}

bool origin_await_turn(struct origin *origin)
{
    struct page *page = origin->page;
    if (!page->loaders)
        return true;
    /* The first origin starts the page's timer, and no other's set-up may fall within it. */
    say_ready(&page->loaders[origin->number]);
    for (int ready = 0; origin->number == 0 && ready < page->origin_count;)
        ready += sem_wait(&page->ready) == 0;

    pthread_mutex_lock(&page->lock);
    while (!page->has_ended && !next_due(origin)) {
        pthread_mutex_unlock(&page->lock);
        eventfd_read(origin->wake_fd, &(eventfd_t){0});
        pthread_mutex_lock(&page->lock);
    }
    bool has_ended = page->has_ended;
    pthread_mutex_unlock(&page->lock);
    if (!has_ended && origin->number)
        origin->trial->deadline_ns = trial_remaining_ns(&page->loaders[0].trial);
    return !has_ended;
}

static bool check_response(struct origin *origin, const struct request *request, int status,
                           int64_t body_bytes, char *reason)
{
    if (origin->path)
        return true;
    /* Our own error pages are one plain line; nginx's are HTML that adds nothing. */
    reason[strcspn(reason, "<\r\n")] = '\0';
    if (status != HTTP_OK)
        return trial_stop(origin->trial, STATUS_FAILED, "the server answered HTTP %d%s%s", status,
                          *reason ? ": " : "", reason);
    return body_bytes == request->body_bytes ||
           trial_stop(origin->trial, STATUS_FAILED,
                      "the response has %" PRId64 " bytes, not %" PRId64, body_bytes,
                      request->body_bytes);
}

bool origin_received(struct origin *origin, struct request *request, int status, int64_t body_bytes,
                     char *body_start)
{
    struct page *page = origin->page;
    if (!check_response(origin, request, status, body_bytes, body_start) ||
        (--origin->requests == 0 && !trial_mark(origin->trial, MARK_RESPONSE)))
        return false;
    if (origin->requests && !trial_remaining_ns(origin->trial))
        return trial_stop(origin->trial, STATUS_TIMEOUT, "deadline passed");
    pthread_mutex_lock(&page->lock);
    request->has_ended = true;
    if (request - page->requests == page->document)
        page->document_ns = origin->requests ? now_ns() : origin->trial->end_ns;
    for (size_t i = 0; i < page->request_count; i++)
        if (page->requests[i].after == request - page->requests)
            wake(page, page->requests[i].origin);
    if (++page->ended_count == page->request_count)
        end_page(page);
    pthread_mutex_unlock(&page->lock);
    return true;
}

static void *run_loader(void *argument)
{
    struct loader *loader = argument;
    struct page *page = loader->origin.page;
    if (loader->origin.number)
        page->prepare_thread();
    page->load(&loader->origin);
    pthread_mutex_lock(&page->lock);
    if (!page->has_ended) {
        page->stopped = &loader->trial;
        end_page(page);
    }
    pthread_mutex_unlock(&page->lock);
    say_ready(loader);
    return NULL;
}

static bool read_requests(struct page *page, const char *text)
{
    size_t count = 1;
    for (const char *at = text; (at = strchr(at, ',')); at++)
        count++;
    if (!(page->requests = calloc(count, sizeof *page->requests)))
        return false;
    for (char *end; page->request_count < count; text = end + 1) {
        long origin = strtol(text, &end, 10);
        long long bytes = *end == ':' ? strtoll(end + 1, &end, 10) : -1;
        long after = *end == ':' ? strtol(end + 1, &end, 10) : -1;
        if (origin < 0 || origin > page->origin_count || origin >= MOST_ORIGINS || bytes < 0 ||
            after >= (long)page->request_count || (after < 0) != !page->request_count)
            return false;
        page->requests[page->request_count++] =
            (struct request){.body_bytes = bytes, .origin = (int)origin, .after = (int)after};
        page->origin_count = MAX(page->origin_count, (int)origin + 1);
    }
    return fields_integer(&page->trial->request, "document", 0, (int64_t)count - 1, &page->document);
}

/* `profiles` is cut into its names. */
static bool start_loaders(struct page *page, char *profiles)
{
    if (!(page->loaders = calloc((size_t)page->origin_count, sizeof *page->loaders)))
        return false;
    bool ok = true;
    for (int number = 0; number < page->origin_count; number++) {
        struct loader *loader = &page->loaders[number];
        const char *profile = strsep(&profiles, ",");
        uint16_t port = ntohs(page->trial->source.sin_port);
        loader->trial = *page->trial;
        loader->trial.source.sin_port = htons((uint16_t)(port ? port + number : 0));
        fields_replace(&loader->trial.request, "profile", profile ? profile : "");
        loader->origin = (struct origin){.trial = &loader->trial,
                                         .wake_fd = eventfd(0, EFD_CLOEXEC),
                                         .page = page,
                                         .number = number};
        ok &= loader->origin.wake_fd >= 0;
    }
    for (size_t i = 0; i < page->request_count; i++)
        page->loaders[page->requests[i].origin].origin.requests++;
    for (struct loader *each = page->loaders + 1; ok && each < page->loaders + page->origin_count; each++)
        ok = each->has_thread = start_thread(&each->thread, run_loader, each);
    return ok;
}

/* The page has the layers of its first connection, and ends with its last byte. */
static void sum_up(const struct page *page)
{
    struct trial *trial = page->trial;
    const struct trial *first = &page->loaders[0].trial;
    trial->start_ns = first->start_ns ? first->start_ns : now_ns();
    trial->first_byte_ns = first->first_byte_ns;
    memcpy(trial->marks, first->marks, MARK_RESPONSE * sizeof *trial->marks);
    if (page->document_ns)
        trial_report(trial, "document_ns", "%" PRId64, page->document_ns);
    if (page->stopped)
        trial_stop(trial, page->stopped->status ? page->stopped->status : STATUS_FAULT, "%s",
                   page->stopped->error);
    trial->cpu_ns = 0;
    for (int number = 0; number < page->origin_count; number++) {
        const struct trial *own = &page->loaders[number].trial;
        if (own->start_ns)
            trial_answer(own, "connection");
        if (!page->stopped) {
            trial->end_ns = trial->marks[MARK_RESPONSE] = MAX(trial->end_ns, own->end_ns);
            trial->cpu_ns += own->cpu_ns;
        }
    }
}

static void load_page(struct page *page, const char *requests)
{
    const char *named = fields_text(&page->trial->request, "profile");
    char *profiles = strdup(named ? named : "");
    errno = EINVAL;
    bool started = profiles && read_requests(page, requests) && start_loaders(page, profiles);
    if (started) {
        run_loader(&page->loaders[0]);
    } else {
        trial_stop(page->trial, STATUS_FAULT, "cannot start the page: %s", strerror(errno));
        pthread_mutex_lock(&page->lock);
        end_page(page);
        pthread_mutex_unlock(&page->lock);
    }
    for (int number = 0; page->loaders && number < page->origin_count; number++)
        if (page->loaders[number].has_thread)
            pthread_join(page->loaders[number].thread, NULL);
    for (int number = 0; page->loaders && number < page->origin_count; number++)
        close(page->loaders[number].origin.wake_fd);
    if (started)
        sum_up(page);
    free(page->loaders);
    free(page->requests);
    free(profiles);
}

static void load_response(struct page *page)
{
    const struct fields *fields = &page->trial->request;
    struct request request = {.after = -1};
    struct origin origin = {.trial = page->trial, .wake_fd = -1, .page = page, .requests = 1};
    if ((origin.authority = fields_text(fields, "authority")))
        origin.path = fields_text(fields, "path");
    page->requests = &request;
    page->request_count = 1;
    if (origin.path || fields_integer(fields, "response_bytes", 0, INT64_MAX, &request.body_bytes))
        page->load(&origin);
    else
        trial_stop(page->trial, STATUS_FAULT, "the trial asks for nothing");
    page->requests = NULL;
}

void page_load(struct trial *trial, void (*prepare_thread)(void), void (*load)(struct origin *))
{
    struct page page = {.trial = trial,
                        .prepare_thread = prepare_thread,
                        .load = load,
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    const char *requests = fields_text(&trial->request, "page");
    sem_init(&page.ready, 0, 0);
    if (requests)
        load_page(&page, requests);
    else
        load_response(&page);
    sem_destroy(&page.ready);
}
