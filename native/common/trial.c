#include "common/trial.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

/* Some signature schemes keep megabytes on the stack. */
#define STACK_BYTES (32u << 20)
#define DEADLINE_MAX_NS (86400 * NS_PER_S)

static const char *const mark_names[] = {"tcp", "hello", "tls", "request", "response"};
static const char *const status_names[] = {"ok", "timeout", "failed", "fault"};

struct worker {
    const struct client *client;
    sem_t work;
    char *line;
    struct worker *next_idle;
};

/* A stack, so that the thread with the warmest caches takes the next trial. */
static struct worker *idle_workers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void trial_start(struct trial *trial)
{
    trial->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    trial->start_ns = now_ns();
}

static void end_at(struct trial *trial, int64_t end_ns)
{
    if (trial->end_ns)
        return;
    trial->end_ns = end_ns;
    trial->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - trial->cpu_ns;
}

bool trial_mark(struct trial *trial, enum mark mark)
{
    int64_t now = now_ns();
    if (now - trial->start_ns > trial->deadline_ns)
        return trial_stop(trial, STATUS_TIMEOUT, "deadline passed");
    trial->marks[mark] = now;
    if (mark == MARK_RESPONSE)
        end_at(trial, now);
    return true;
}

void trial_mark_first_byte(struct trial *trial)
{
    if (!trial->first_byte_ns && trial_remaining_ns(trial) > 0)
        trial->first_byte_ns = now_ns();
}

int64_t trial_remaining_ns(const struct trial *trial)
{
    int64_t remaining = trial->start_ns + trial->deadline_ns - now_ns();
    return remaining > 0 ? remaining : 0;
}

bool trial_poll(struct trial *trial, int fd, short events, int wake_fd, int64_t most_ns)
{
    struct pollfd targets[] = {{.fd = fd, .events = events}, {.fd = wake_fd, .events = POLLIN}};
    for (int64_t remaining; (remaining = trial_remaining_ns(trial)) > 0;) {
        struct timespec timeout = to_timespec(MIN(remaining, most_ns));
        int ready = ppoll(targets, 2, &timeout, NULL);
        if (ready > 0 && targets[1].revents)
            eventfd_read(wake_fd, &(eventfd_t){0});
        if (ready > 0 || most_ns < remaining)
            return true;
        if (ready < 0 && errno != EINTR)
            return trial_stop(trial, STATUS_FAULT, "poll: %s", strerror(errno));
    }
    return trial_stop(trial, STATUS_TIMEOUT, "deadline passed");
}

bool trial_wait(struct trial *trial, int fd, short events)
{
    return trial_poll(trial, fd, events, -1, INT64_MAX);
}

static void blank_separators(char *text)
{
    while ((text = strpbrk(text, "\t\r\n")))
        *text = ' ';
}

bool trial_stop(struct trial *trial, enum status status, const char *format, ...)
{
    if (trial->status != STATUS_OK)
        return false;
    end_at(trial, status == STATUS_TIMEOUT ? trial->start_ns + trial->deadline_ns : now_ns());
    trial->status = status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trial->error, sizeof trial->error, format, arguments);
    va_end(arguments);
    blank_separators(trial->error);
    return false;
}

void trial_report(struct trial *trial, const char *key, const char *format, ...)
{
    char value[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    blank_separators(value);

    size_t used = strlen(trial->extra), room = sizeof trial->extra - used;
    if ((size_t)snprintf(trial->extra + used, room, "\t%s=%s", key, value) >= room) {
        trial->extra[used] = '\0';
        trial_stop(trial, STATUS_FAULT, "no room in the answer for %s", key);
    }
}

bool read_address(const struct fields *request, const char *host_key, const char *port_key,
                  struct sockaddr_in *address)
{
    const char *host = fields_text(request, host_key);
    int64_t port;
    if (!host || !fields_integer(request, port_key, 0, UINT16_MAX, &port))
        return false;
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    return inet_pton(AF_INET, host, &address->sin_addr) == 1;
}

static bool read_trial(struct trial *trial, char *line)
{
    struct fields *request = &trial->request;
    return fields_parse(request, line) && fields_integer(request, "id", 0, INT64_MAX, &trial->id) &&
           fields_integer(request, "deadline_ns", 1, DEADLINE_MAX_NS, &trial->deadline_ns) &&
           read_address(request, "source", "source_port", &trial->source) &&
           read_address(request, "destination", "destination_port", &trial->destination);
}

void trial_answer(const struct trial *trial, const char *verb)
{
    flockfile(stdout);
    printf("%s\tid=%" PRId64 "\tstatus=%s\terror=%s\tstart_ns=%" PRId64 "\tend_ns=%" PRId64
           "\tclient_cpu_ns=%" PRId64,
           verb, trial->id, status_names[trial->status], trial->error, trial->start_ns,
           trial->end_ns, trial->cpu_ns);
    for (int mark = 0; mark < MARK_COUNT; mark++)
        if (trial->marks[mark])
            printf("\t%s_ns=%" PRId64, mark_names[mark], trial->marks[mark]);
    if (trial->first_byte_ns)
        printf("\tfirst_byte_ns=%" PRId64, trial->first_byte_ns);
    printf("%s\n", trial->extra);
    funlockfile(stdout);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    if (worker->client->prepare_thread)
        worker->client->prepare_thread();
    for (;;) {
        if (sem_wait(&worker->work) != 0)
            continue;
        struct trial trial = {0};
        if (read_trial(&trial, worker->line))
            worker->client->run(&trial);
        else
            trial_stop(&trial, STATUS_FAULT, "malformed trial");
        if (!trial.end_ns)
            trial_stop(&trial, STATUS_FAULT, "the trial ended without a result");
        free(worker->line);

        pthread_mutex_lock(&lock);
        worker->next_idle = idle_workers;
        idle_workers = worker;
        trial_answer(&trial, "done");
        fflush(stdout);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    errno = pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool started = !errno && !(errno = pthread_create(thread, &attributes, run, argument));
    pthread_attr_destroy(&attributes);
    return started;
}

static struct worker *start_worker(const struct client *client)
{
    struct worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return NULL;
    worker->client = client;
    if (!sem_init(&worker->work, 0, 0) && start_thread(&(pthread_t){0}, work, worker))
        return worker;
    free(worker);
    return NULL;
}

static struct worker *take_worker(const struct client *client)
{
    pthread_mutex_lock(&lock);
    struct worker *worker = idle_workers;
    if (worker)
        idle_workers = worker->next_idle;
    pthread_mutex_unlock(&lock);
    return worker ? worker : start_worker(client);
}

int serve_trials(const struct client *client)
{
    signal(SIGPIPE, SIG_IGN);
    puts("ready");
    fflush(stdout);

    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0; line = NULL, size = 0) {
        struct worker *worker = take_worker(client);
        if (!worker) {
            fputs("cannot start a thread; use fewer lanes\n", stderr);
            free(line);
            return 1;
        }
        worker->line = line;
        sem_post(&worker->work);
    }
    free(line);
    return 0;
}
