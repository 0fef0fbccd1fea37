/* Times OpenVPN, as command/program.h says: pqshake-vpn-client INTERFACE
 *
 *   trial  ... device= origin= origin_port=
 *   done   ... channel= client_peak_kib=
 *
 * OpenVPN does not exit by itself. The trial ends with the first data through its tunnel.
 */
#include "command/program.h"
#include "vpn/tunnel.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static bool read_tunnel(struct trial *trial, struct tunnel *tunnel)
{
    const char *device = fields_text(&trial->request, "device");
    if (!device || !read_address(&trial->request, "origin", "origin_port", &tunnel->origin))
        return trial_stop(trial, STATUS_FAULT, "malformed trial");
    snprintf(tunnel->device, sizeof tunnel->device, "%s", device);
    return true;
}

static int64_t cpu_ns(const struct program *openvpn)
{
    clockid_t clock;
    return clock_getcpuclockid(openvpn->pid, &clock) ? 0 : clock_ns(clock);
}

/* Follows it until its first data packet, its exit or the deadline. False on a fault. */
static bool await_tunnel(struct program *openvpn, const struct tunnel *tunnel, int64_t *start_cpu_ns)
{
    struct trial *trial = openvpn->trial;
    bool knocked = false;
    while (!openvpn->progress.request_ns && !openvpn->exited &&
           now_ns() < program_deadline_ns(openvpn)) {
        if (!program_follow(openvpn, program_deadline_ns(openvpn)))
            return false;
        if (trial->start_ns && !*start_cpu_ns)
            *start_cpu_ns = cpu_ns(openvpn);
        /* OpenVPN sends no data of its own accord. */
        if (!knocked && strstr(openvpn->output, "Initialization Sequence Completed") &&
            !(knocked = tunnel_knock(trial, tunnel)))
            return false;
    }
    return trial->start_ns || openvpn->exited ||
           trial_stop(trial, STATUS_FAULT, "OpenVPN sent nothing");
}

/* The tap shows a packet while OpenVPN is still sending it. It can stop only once the packet is on
 * the link, which then counts it as the trial's. */
static void let_send_finish(const struct program *openvpn)
{
    siginfo_t ignored;
    if (!kill(openvpn->pid, SIGSTOP))
        waitid(P_PID, (id_t)openvpn->pid, &ignored, WSTOPPED | WEXITED | WNOWAIT);
}

static void use_tunnel(struct program *openvpn, const struct tunnel *tunnel)
{
    struct trial *trial = openvpn->trial;
    tap_pause(openvpn->tap);
    if (!program_mark_layers(openvpn, 0) || !trial->marks[MARK_REQUEST]) {
        trial_stop(trial, STATUS_TIMEOUT, "deadline passed");
    } else if (openvpn->response_bytes) {
        tunnel_fetch(trial, tunnel, (uint32_t)openvpn->response_bytes);
    } else {
        trial->marks[MARK_RESPONSE] = trial->marks[MARK_REQUEST];
        let_send_finish(openvpn);
        trial->end_ns = now_ns();
    }
}

static void report(const struct program *openvpn)
{
    const char *channel = strstr(openvpn->output, "peer certificate: ");
    if (channel)
        trial_report(openvpn->trial, "channel", "%.*s", (int)strcspn(channel, "\n"), channel);
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/status", openvpn->pid);
    FILE *status = fopen(text, "re");
    if (!status)
        return;
    for (long peak_kib; fgets(text, sizeof text, status);)
        if (sscanf(text, "VmHWM: %ld", &peak_kib) == 1)
            trial_report(openvpn->trial, "client_peak_kib", "%ld", peak_kib);
    fclose(status);
}

static void explain_exit(struct program *openvpn, int status)
{
    static const char *const complaints[] = {
        "VERIFY ERROR", "VERIFY X509NAME ERROR", "OpenSSL: ", "ERROR", "Error", "error"};
    const char *reason = NULL;
    for (size_t i = 0; !reason && i < sizeof complaints / sizeof *complaints; i++)
        reason = strstr(openvpn->output, complaints[i]);
    if (!reason)
        reason = "no message";
    /* It ends by its own choice when TLS fails. Once it has begun, any other end is our failure. */
    bool broke = WIFSIGNALED(status) || (openvpn->progress.leader && WEXITSTATUS(status));
    if (broke)
        openvpn->trial->status = STATUS_OK; /* so that the fault overrides any other end */
    trial_stop(openvpn->trial, broke ? STATUS_FAULT : STATUS_FAILED, "the client gave up: %.*s",
               (int)strcspn(reason, "\n"), reason);
}

static void measure(struct program *openvpn)
{
    struct trial *trial = openvpn->trial;
    struct tunnel tunnel = {0};
    int64_t start_cpu_ns = 0;
    openvpn->exchange.udp = openvpn->exchange.openvpn = true;
    if (read_tunnel(trial, &tunnel) && await_tunnel(openvpn, &tunnel, &start_cpu_ns) &&
        !openvpn->exited)
        use_tunnel(openvpn, &tunnel);
    int64_t spent_ns = cpu_ns(openvpn) - start_cpu_ns;
    report(openvpn);
    /* A client that died during a fetch must not pass for a timeout. */
    openvpn->exited |= poll(&(struct pollfd){.fd = openvpn->pipe}, 1, 0) > 0;
    int status = program_stop(openvpn);
    if (openvpn->exited)
        explain_exit(openvpn, status);
    trial->cpu_ns = spent_ns;
}

int main(int argc, char **argv)
{
    return serve_programs(argc, argv, measure);
}
