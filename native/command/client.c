/* Times a user's program, as program.h says: pqshake-command-client INTERFACE
 *
 *   trial  ... exit_limit_s= [udp=1] [any_data=1]
 *   done   ... client_port= later_connection= cut_short=
 *          [group= cipher= hello_retry= resumed= client_signed=]
 *
 * The limit is for its exit once the deadline has passed. With `any_data` it needs no handshake,
 * and the trial ends with the last data in either direction.
 */
#include "command/program.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/wait.h>

enum { WORDS_BYTES = 500 };

/* Returns the end of what it printed, as one line of plain text. That takes the output's place. */
static const char *last_words(struct program *program)
{
    char *end = program->output + program->output_bytes, *words = end;
    for (size_t at = program->output_bytes; at-- > 0 && end - words < WORDS_BYTES;) {
        if (isgraph((unsigned char)program->output[at]))
            *--words = program->output[at];
        else if (words < end && *words != ' ')
            *--words = ' ';
    }
    return words < end ? words + (*words == ' ') : "no message";
}

/* The end of the exchange, if nothing more follows; 0 if it cannot have ended. */
static int64_t end_ns(const struct program *program)
{
    const struct progress *seen = &program->progress;
    if (!seen->leader)
        return 0;
    if (program->exchange.any_data)
        return MAX(seen->leader->tcp_ns, seen->last_data_ns);
    int64_t request_ns = MAX(seen->leader->finished_ns, seen->request_ns);
    return request_ns ? MAX(request_ns, seen->response_ns) : 0;
}

/* A program whose exchange may have ended in time gets a while to say so, by exiting. */
static int64_t give_up_ns(const struct program *program, int64_t exit_limit_s)
{
    int64_t deadline_ns = program_deadline_ns(program);
    int64_t last_ns = end_ns(program);
    bool in_time = last_ns && last_ns <= deadline_ns && !program->exited;
    return deadline_ns + (in_time ? exit_limit_s * NS_PER_S : 0);
}

/* What a program wrote last may be lost after it has gone, and the kernel then sends it again. */
static bool is_over(const struct program *program)
{
    return program->exited && !(program->exchange.any_data && program->progress.awaits_ack);
}

static bool await_exit(struct program *program)
{
    int64_t exit_limit_s, until_ns;
    if (!fields_integer(&program->trial->request, "exit_limit_s", 0, INT32_MAX, &exit_limit_s))
        return trial_stop(program->trial, STATUS_FAULT, "malformed trial");
    while (!is_over(program) && (until_ns = give_up_ns(program, exit_limit_s)) > now_ns())
        if (!program_follow(program, until_ns))
            return false;
    return true;
}

static void report(struct program *program, const struct connection *leader)
{
    struct trial *trial = program->trial;
    trial_report(trial, "client_port", "%u", leader->port);
    trial_report(trial, "later_connection", "%d", leader != program->exchange.connections);
    trial_report(trial, "cut_short", "%d", leader->sent_ns && (leader->was_reset || !leader->heard));
    if (!leader->server_hello)
        return;
    trial_report(trial, "group", "%u", leader->group);
    trial_report(trial, "cipher", "%u", leader->cipher);
    trial_report(trial, "hello_retry", "%s", leader->hello_retry ? "true" : "false");
    trial_report(trial, "resumed", "%d", leader->resumed);
    trial_report(trial, "client_signed", "%d", leader->client_signed);
}

static void judge(struct program *program, const struct connection *leader, int code)
{
    struct trial *trial = program->trial;
    bool in_time = program_mark_layers(program, end_ns(program));
    bool any_data = program->exchange.any_data;
    /* Where TLS is optional, a handshake that began must still end. */
    bool lacks_handshake = !trial->marks[MARK_TLS] && (!any_data || leader->hello_ns);
    bool finished = trial->marks[MARK_RESPONSE] && !lacks_handshake;
    int64_t bytes = (int64_t)program->progress.response_bytes;
    if (in_time && finished && !program->exited)
        trial_stop(trial, STATUS_TIMEOUT, "client_command was still running%s: %s",
                   any_data ? "" : " after its handshake", last_words(program));
    else if (!in_time || !is_over(program) || (code && !trial_remaining_ns(trial)))
        trial_stop(trial, STATUS_TIMEOUT, "deadline passed");
    else if (code || !finished)
        trial_stop(trial, STATUS_FAILED, "client_command exited with status %d%s: %s", code,
                   finished ? "" : " before the end of a handshake", last_words(program));
    else if (bytes < program->response_bytes)
        trial_stop(trial, STATUS_FAILED,
                   "the response has %" PRId64 " bytes at most, not %" PRId64
                   "; client_command must fetch all of it, uncompressed",
                   bytes, program->response_bytes);
}

static void conclude(struct program *program, int status)
{
    struct trial *trial = program->trial;
    const struct connection *leader = program->progress.leader;
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (!leader && !program->exited) {
        trial_stop(trial, STATUS_FAULT, "client_command sent the server nothing in %d s: %s",
                   (int)program->start_limit_s, last_words(program));
    } else if (!leader) {
        trial_stop(trial, STATUS_FAILED,
                   "client_command exited with status %d, and had sent the server nothing: %s", code,
                   last_words(program));
    } else {
        report(program, leader);
        judge(program, leader, code);
    }
    /* The link's record must hold every packet whose fate decided the time. */
    int64_t acked_ns = program->exchange.any_data ? program->progress.acked_ns : 0;
    if (trial->status == STATUS_OK)
        trial->end_ns = MAX(trial->marks[MARK_RESPONSE], acked_ns);
    else
        trial->marks[MARK_RESPONSE] = 0;
}

static void measure(struct program *program)
{
    program->exchange.udp = fields_text(&program->trial->request, "udp");
    program->exchange.any_data = fields_text(&program->trial->request, "any_data");
    bool followed = await_exit(program);
    int status = program_stop(program);
    if (followed)
        conclude(program, status);
    program->trial->cpu_ns = 0; /* this thread's time is not the program's */
}

int main(int argc, char **argv)
{
    return serve_programs(argc, argv, measure);
}
