#include "command/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ARGUMENTS_BYTES = 1 << 17, MOST_ARGUMENTS = 1 << 13, HOUR_S = 3600 };

static const char *interface;
static void (*measure_program)(struct program *);
static _Thread_local int tap;

static bool fault(struct trial *trial, const char *step)
{
    return trial_stop(trial, STATUS_FAULT, "cannot %s: %s", step, strerror(errno));
}

static bool prepare(struct program *program)
{
    struct trial *trial = program->trial;
    if (!fields_integer(&trial->request, "start_limit_s", 1, HOUR_S, &program->start_limit_s) ||
        !fields_integer(&trial->request, "response_bytes", 0, INT32_MAX, &program->response_bytes))
        return trial_stop(trial, STATUS_FAULT, "malformed trial");
    program->exchange.server_port = ntohs(trial->destination.sin_port);
    return (tap >= 0 && tap_watch(tap, trial->source, trial->destination)) ||
           fault(trial, "watch the interface");
}

/* Returns an error number. */
static int spawn(pid_t *pid, char *const *arguments, int output)
{
    posix_spawn_file_actions_t files;
    int error = posix_spawn_file_actions_init(&files);
    if (error)
        return error;
    if (!(error = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0)) &&
        !(error = posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO)) &&
        !(error = posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO)))
        error = posix_spawn(pid, arguments[0], &files, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

static bool start(struct program *program)
{
    char text[ARGUMENTS_BYTES], *arguments[MOST_ARGUMENTS];
    const char *path = fields_text(&program->trial->request, "arguments");
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file)
        return fault(program->trial, "read the command");
    size_t length = fread(text, 1, sizeof text, file), at = 0, count = 0;
    fclose(file);
    bool whole = length && length < sizeof text && !text[length - 1];
    for (; whole && at < length && count + 1 < MOST_ARGUMENTS; at += strlen(text + at) + 1)
        arguments[count++] = text + at;
    arguments[count] = NULL;
    if (!whole || at < length)
        return trial_stop(program->trial, STATUS_FAULT, "the command is too long");

    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return fault(program->trial, "make a pipe");
    program->pipe = ends[0];
    int error = spawn(&program->pid, arguments, ends[1]);
    program->spawned_ns = now_ns();
    close(ends[1]);
    errno = error;
    return !error || fault(program->trial, "start the program");
}

int64_t program_deadline_ns(const struct program *program)
{
    const struct trial *trial = program->trial;
    return trial->start_ns ? trial->start_ns + trial->deadline_ns
                           : program->spawned_ns + program->start_limit_s * NS_PER_S;
}

/* A user's program has a wrapper, which holds the pipe open for as long as it runs. */
static void read_output(struct program *program)
{
    const size_t kept = 1 << 12;
    if (program->output_bytes > sizeof program->output / 2) {
        memcpy(program->output, program->output + program->output_bytes - kept, kept);
        program->output_bytes = kept;
    }
    size_t room = sizeof program->output - 1 - program->output_bytes;
    ssize_t length = read(program->pipe, program->output + program->output_bytes, room);
    program->exited = length <= 0;
    program->output_bytes += (size_t)MAX(length, 0);
    program->output[program->output_bytes] = '\0';
}

bool program_follow(struct program *program, int64_t until_ns)
{
    struct trial *trial = program->trial;
    struct pollfd watched[] = {{tap, POLLIN, 0}, {program->exited ? -1 : program->pipe, POLLIN, 0}};
    int64_t left_ns = until_ns - now_ns();
    struct timespec timeout = to_timespec(MAX(left_ns, 0));
    if (ppoll(watched, sizeof watched / sizeof *watched, &timeout, NULL) < 0 && errno != EINTR)
        return fault(trial, "poll");
    if (watched[1].revents)
        read_output(program);
    if (!tap_drain(tap, exchange_observe, &program->exchange))
        return trial_stop(trial, STATUS_FAULT,
                          "missed some of the program's packets; ask for a smaller response, "
                          "or raise the sysctl net.core.rmem_max");
    trial->start_ns = program->exchange.start_ns;
    program->progress = exchange_progress(&program->exchange);
    return !program->exchange.overflowed ||
           trial_stop(trial, STATUS_FAULT,
                      "the program made over %d connections, or one with over %d gaps",
                      MOST_CONNECTIONS, MOST_RANGES);
}

bool program_mark_layers(struct program *program, int64_t end_ns)
{
    const struct connection *leader = program->progress.leader;
    const int64_t ends_ns[] = {
        [MARK_TCP] = leader->tcp_ns,
        [MARK_HELLO] = leader->hello_ns,
        [MARK_TLS] = leader->finished_ns,
        [MARK_REQUEST] = MAX(leader->finished_ns, program->progress.request_ns),
        [MARK_RESPONSE] = end_ns,
    };
    for (enum mark mark = MARK_TCP; mark <= MARK_RESPONSE; mark++) {
        if (ends_ns[mark] > program_deadline_ns(program))
            return false;
        program->trial->marks[mark] = ends_ns[mark];
    }
    return true;
}

int program_stop(struct program *program)
{
    int status = 0;
    if (!program->exited)
        kill(program->pid, SIGKILL);
    waitpid(program->pid, &status, 0);
    if (!program->trial->start_ns)
        program->trial->start_ns = now_ns();
    return status;
}

static void run(struct trial *trial)
{
    struct program *program = calloc(1, sizeof *program);
    if (!program) {
        fault(trial, "follow a program");
        return;
    }
    program->trial = trial;
    program->tap = tap;
    program->pipe = -1;
    if (prepare(program) && start(program))
        measure_program(program);
    tap_pause(tap);
    if (program->pipe >= 0)
        close(program->pipe);
    free(program);
}

static void open_tap(void)
{
    tap = tap_open(interface);
}

int serve_programs(int argc, char **argv, void (*measure)(struct program *))
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s INTERFACE\n", argv[0]);
        return 2;
    }
    interface = argv[1];
    measure_program = measure;
    return serve_trials(&(struct client){.prepare_thread = open_tap, .run = run});
}
