/* Times OpenVPN from the outside: each trial starts one client, and watches its packets.
 *
 *   pqshake-vpn-client OPENVPN INTERFACE
 *   trial  ... config= openssl_conf= verdict= response_bytes= origin= origin_port=
 *   done   ... channel= client_peak_kib=
 *
 * An OpenVPN 2.6 server that refuses a client does not tell it. So each trial has a FIFO,
 * `verdict`, and fails with whatever is written to that.
 */
#include "common/trial.h"
#include "vpn/tap.h"
#include "vpn/tunnel.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_LIMIT_NS (60 * NS_PER_S)

static const char *openvpn, *interface;
static size_t environment_size;
static _Thread_local int tap;

struct session {
    struct trial *trial;
    const char *config, *openssl_conf, *verdict_path;
    struct tunnel tunnel;
    int64_t response_bytes;

    pid_t pid;
    int output, verdict;
    bool knocked, exited;
    int64_t start_cpu_ns;
    struct progress progress;
    char log[1 << 15];
    size_t log_bytes;
};

static bool fault(struct session *session, const char *step)
{
    return trial_stop(session->trial, STATUS_FAULT, "cannot %s: %s", step, strerror(errno));
}

static bool read_request(struct session *session)
{
    const struct fields *request = &session->trial->request;
    const char *origin = fields_text(request, "origin");
    int64_t port;
    session->config = fields_text(request, "config");
    session->openssl_conf = fields_text(request, "openssl_conf");
    session->verdict_path = fields_text(request, "verdict");
    if (!session->config || !session->openssl_conf || !session->verdict_path || !origin ||
        inet_pton(AF_INET, origin, &session->tunnel.origin.sin_addr) != 1 ||
        !fields_integer(request, "origin_port", 1, UINT16_MAX, &port) ||
        !fields_integer(request, "response_bytes", 0, UINT32_MAX, &session->response_bytes))
        return trial_stop(session->trial, STATUS_FAULT, "malformed trial");
    session->tunnel.origin.sin_family = AF_INET;
    session->tunnel.origin.sin_port = htons((uint16_t)port);
    snprintf(session->tunnel.device, sizeof session->tunnel.device, "vpn%u",
             ntohs(session->trial->source.sin_port));
    return true;
}

static bool prepare(struct session *session)
{
    if (tap < 0 || !tap_follow(tap, ntohs(session->trial->source.sin_port)))
        return fault(session, "watch the interface");
    if (mkfifo(session->verdict_path, 0600) ||
        (session->verdict = open(session->verdict_path, O_RDWR | O_CLOEXEC)) < 0)
        return fault(session, "make a FIFO");
    return true;
}

struct address_text {
    char host[INET_ADDRSTRLEN], port[6];
};

static struct address_text to_text(const struct sockaddr_in *address)
{
    struct address_text text;
    inet_ntop(AF_INET, &address->sin_addr, text.host, sizeof text.host);
    snprintf(text.port, sizeof text.port, "%u", ntohs(address->sin_port));
    return text;
}

/* Returns an error number. */
static int spawn(struct session *session, const char *const *arguments, int output)
{
    char setting[PATH_MAX];
    snprintf(setting, sizeof setting, "OPENSSL_CONF=%s", session->openssl_conf);
    char *environment[environment_size + 2];
    environment[0] = setting;
    memcpy(environment + 1, environ, (environment_size + 1) * sizeof *environ);

    posix_spawn_file_actions_t files;
    int error = posix_spawn_file_actions_init(&files);
    if (error)
        return error;
    if (!(error = posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO)) &&
        !(error = posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO)))
        error = posix_spawn(&session->pid, openvpn, &files, NULL, (char **)arguments, environment);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

static bool start_openvpn(struct session *session)
{
    struct address_text local = to_text(&session->trial->source);
    struct address_text remote = to_text(&session->trial->destination);
    const char *arguments[] = {openvpn,
                               "--config",
                               session->config,
                               "--dev",
                               session->tunnel.device,
                               "--local",
                               local.host,
                               "--lport",
                               local.port,
                               "--remote",
                               remote.host,
                               remote.port,
                               NULL};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return fault(session, "make a pipe");
    session->output = ends[0];
    int error = spawn(session, arguments, ends[1]);
    close(ends[1]);
    errno = error;
    return !error || fault(session, "start OpenVPN");
}

static int64_t openvpn_cpu_ns(const struct session *session)
{
    clockid_t clock;
    return clock_getcpuclockid(session->pid, &clock) ? 0 : clock_ns(clock);
}

static bool read_packets(struct session *session)
{
    if (!tap_read(tap, &session->progress))
        return trial_stop(session->trial, STATUS_FAULT, "missed some of OpenVPN's packets");
    if (!session->trial->start_ns && session->progress.reset_ns) {
        session->trial->start_ns = session->progress.reset_ns;
        session->start_cpu_ns = openvpn_cpu_ns(session);
    }
    return true;
}

static bool take_verdict(struct session *session)
{
    char reason[sizeof session->trial->error];
    ssize_t length = read(session->verdict, reason, sizeof reason);
    if (length < 0)
        return fault(session, "read the FIFO");
    return trial_stop(session->trial, STATUS_FAILED, "%.*s", (int)length, reason);
}

/* False once OpenVPN has ended. */
static bool read_log(struct session *session)
{
    size_t room = sizeof session->log - 1 - session->log_bytes;
    if (!room)
        return trial_stop(session->trial, STATUS_FAULT, "OpenVPN's log is too long");
    ssize_t length = read(session->output, session->log + session->log_bytes, room);
    session->exited = length <= 0;
    if (!session->exited)
        session->log_bytes += (size_t)length;
    return !session->exited;
}

/* OpenVPN sends no data of its own accord. */
static bool knock_once_up(struct session *session)
{
    if (session->knocked || !strstr(session->log, "Initialization Sequence Completed"))
        return true;
    session->knocked = true;
    return tunnel_knock(session->trial, &session->tunnel);
}

/* True at the first data packet. */
static bool await_tunnel(struct session *session)
{
    struct trial *trial = session->trial;
    struct pollfd watched[] = {
        {tap, POLLIN, 0}, {session->output, POLLIN, 0}, {session->verdict, POLLIN, 0}};
    for (;;) {
        int64_t remaining = trial->start_ns ? trial_remaining_ns(trial) : START_LIMIT_NS;
        struct timespec timeout = to_timespec(remaining);
        int ready = ppoll(watched, sizeof watched / sizeof *watched, &timeout, NULL);
        if (ready < 0)
            return fault(session, "poll");
        if (!read_packets(session))
            return false;
        if (session->progress.data_ns)
            return true;
        if (watched[1].revents && !(read_log(session) && knock_once_up(session)))
            return false;
        if (watched[2].revents)
            return take_verdict(session);
        if (!trial->start_ns && !ready)
            return trial_stop(trial, STATUS_FAULT, "OpenVPN sent nothing");
        if (!remaining)
            return trial_stop(trial, STATUS_TIMEOUT, "deadline passed");
    }
}

/* Like `trial_mark`, for an instant in the past. */
static bool mark_at(struct trial *trial, enum mark mark, int64_t time_ns)
{
    if (time_ns - trial->start_ns > trial->deadline_ns)
        return trial_stop(trial, STATUS_TIMEOUT, "deadline passed");
    trial->marks[mark] = time_ns;
    return true;
}

/* The tap shows a packet while OpenVPN is still sending it. It can stop only once the packet is on
 * the link, which then counts it as the trial's. */
static void let_send_finish(const struct session *session)
{
    siginfo_t ignored;
    if (!kill(session->pid, SIGSTOP))
        waitid(P_PID, (id_t)session->pid, &ignored, WSTOPPED | WEXITED | WNOWAIT);
}

static void measure(struct session *session)
{
    struct trial *trial = session->trial;
    const struct progress *progress = &session->progress;
    bool is_up = await_tunnel(session);
    tap_follow(tap, 0);
    /* Which control packet was the last is known only once the tunnel is up. */
    if (!mark_at(trial, MARK_HELLO, progress->hello_ns) || !is_up ||
        !mark_at(trial, MARK_TLS, progress->control_ns) ||
        !mark_at(trial, MARK_REQUEST, progress->data_ns))
        return;
    if (session->response_bytes) {
        tunnel_fetch(trial, &session->tunnel, (uint32_t)session->response_bytes);
    } else {
        trial->marks[MARK_RESPONSE] = progress->data_ns;
        let_send_finish(session);
        trial->end_ns = now_ns();
    }
}

static void report_memory(const struct session *session)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/status", session->pid);
    FILE *status = fopen(text, "re");
    if (!status)
        return;
    for (long peak_kib; fgets(text, sizeof text, status);)
        if (sscanf(text, "VmHWM: %ld", &peak_kib) == 1)
            trial_report(session->trial, "client_peak_kib", "%ld", peak_kib);
    fclose(status);
}

/* The log from the first occurrence of the first of these phrases that it has, or NULL. */
static const char *find_any(const char *log, const char *const *phrases)
{
    const char *found = NULL;
    while (*phrases && !found)
        found = strstr(log, *phrases++);
    return found;
}

static void explain_exit(struct session *session, int status)
{
    static const char *const complaints[] = {
        "VERIFY ERROR", "VERIFY X509NAME ERROR", "OpenSSL: ", "ERROR", "Error", "error", NULL};
    const char *reason = find_any(session->log, complaints);
    if (!reason)
        reason = "no message";
    /* It ends by its own choice when TLS fails. Once it has begun, any other end is our failure. */
    bool broke = WIFSIGNALED(status) || (session->trial->start_ns && WEXITSTATUS(status));
    if (!session->trial->start_ns)
        session->trial->start_ns = now_ns();
    if (broke)
        session->trial->status = STATUS_OK; /* so that the fault overrides any other end */
    trial_stop(session->trial, broke ? STATUS_FAULT : STATUS_FAILED, "the client gave up: %.*s",
               (int)strcspn(reason, "\n"), reason);
}

static void stop_openvpn(struct session *session)
{
    int64_t cpu_ns = openvpn_cpu_ns(session) - session->start_cpu_ns;
    report_memory(session);
    /* A client that died during a fetch must not pass for a timeout. */
    struct pollfd hangup = {.fd = session->output};
    session->exited |= poll(&hangup, 1, 0) > 0;
    if (!session->exited)
        kill(session->pid, SIGKILL);
    int status = 0;
    waitpid(session->pid, &status, 0);

    const char *channel = strstr(session->log, "peer certificate: ");
    if (channel)
        trial_report(session->trial, "channel", "%.*s", (int)strcspn(channel, "\n"), channel);
    if (session->exited)
        explain_exit(session, status);
    session->trial->cpu_ns = cpu_ns;
}

static void open_tap(void)
{
    tap = tap_open(interface);
}

static void run(struct trial *trial)
{
    struct session session = {.trial = trial, .output = -1, .verdict = -1};
    if (read_request(&session) && prepare(&session) && start_openvpn(&session)) {
        measure(&session);
        stop_openvpn(&session);
    }
    if (session.output >= 0)
        close(session.output);
    if (session.verdict >= 0) {
        unlink(session.verdict_path);
        close(session.verdict);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: pqshake-vpn-client OPENVPN INTERFACE\n", stderr);
        return 2;
    }
    openvpn = argv[1];
    interface = argv[2];
    unsetenv("OPENSSL_CONF");
    while (environ[environment_size])
        environment_size++;
    return serve_trials(&(struct client){.prepare_thread = open_tap, .run = run});
}
