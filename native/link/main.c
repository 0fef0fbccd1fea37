/* pqshake-link MTU: the link emulator. It takes the commands of control.h on standard input. */
#include "common/clock.h"
#include "common/memory.h"
#include "link/control.h"
#include "link/initial.h"
#include "link/wire.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Waking from a timer takes up to this long, so the last stretch before a frame is due is spun. */
#define SPIN_NS (150 * NS_PER_US)

struct input {
    char text[1 << 16];
    size_t length;
};

/* Runs the complete commands that have come in. False at the end of input. */
static bool serve_commands(struct input *input, struct emulator *emulator, struct wire *wire)
{
    ssize_t count = read(STDIN_FILENO, input->text + input->length, sizeof input->text - input->length);
    if (count <= 0)
        return count < 0 && errno == EINTR;
    input->length += (size_t)count;

    /* A flow's record must hold every frame that came before the command to close it. */
    wire_drain(wire, emulator);
    emulator->missed = wire_missed(wire);
    char *line = input->text, *limit = input->text + input->length;
    for (char *end; (end = memchr(line, '\n', (size_t)(limit - line))); line = end + 1) {
        *end = '\0';
        control_execute(emulator, line, now_ns());
    }
    input->length = (size_t)(limit - line);
    if (input->length == sizeof input->text)
        errx(1, "a command is too long");
    memmove(input->text, line, input->length);
    return true;
}

/* Waits for a frame, a command or the next thing due. True if there is a command. */
static bool await_work(const struct wire *wire, const struct parcel *next, int64_t asleep_at_ns)
{
    int64_t due_ns = next ? next->due_ns : INT64_MAX, spin_ns = next && next->may_be_late ? 0 : SPIN_NS;
    while (due_ns - now_ns() <= spin_ns && now_ns() < due_ns && !wire_has_frame(wire))
        ;
    int64_t wait_ns = MIN(due_ns - spin_ns, asleep_at_ns) - now_ns();
    struct timespec timeout = to_timespec(MIN(MAX(wait_ns, 0), 60 * NS_PER_S));
    struct pollfd sources[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = wire->fd, .events = POLLIN}};
    if (ppoll(sources, 2, &timeout, NULL) < 0 && errno != EINTR)
        err(1, "poll");
    return sources[0].revents;
}

int main(int argc, char **argv)
{
    static struct input input;
    static char output[1 << 18];
    long mtu = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (mtu < 1 || mtu > UINT16_MAX)
        errx(2, "usage: pqshake-link MTU");
    if (prctl(PR_SET_TIMERSLACK, 1) != 0 || setvbuf(stdout, output, _IOFBF, sizeof output) != 0)
        err(1, "cannot set up");

    initial_prepare();
    struct wire wire;
    wire_open(&wire, (size_t)mtu);
    struct emulator *emulator = or_exit(calloc(1, sizeof *emulator));
    emulator->transmit = wire_transmit;
    emulator->context = &wire;
    emulator->out = stdout;

    for (bool running = true; running;) {
        wire_drain(&wire, emulator);
        while (emulator_release(emulator, now_ns()))
            ;
        int64_t asleep_at_ns = wire_has_frame(&wire) ? 0 : emulator_check_sleep(emulator, now_ns());
        if (fflush(stdout) != 0)
            err(1, "cannot answer");
        if (await_work(&wire, schedule_first(&emulator->schedule), asleep_at_ns))
            running = serve_commands(&input, emulator, &wire);
    }
    emulator_free(emulator);
    return 0;
}
