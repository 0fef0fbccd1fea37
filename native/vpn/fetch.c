#include "vpn/fetch.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

int tunnel_socket(int flags)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), on = 1;
    if (fd >= 0 && (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
                    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "cubic", strlen("cubic")))) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Many tunnels to one server are up at once, so the route alone does not choose the device. */
static bool open_connection(struct trial *trial, int fd, const char *device,
                            const struct sockaddr_in *origin)
{
    struct linger reset_on_close = {.l_onoff = 1};
    if (setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, device, (socklen_t)strlen(device)) ||
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset_on_close, sizeof reset_on_close) ||
        (connect(fd, (const struct sockaddr *)origin, sizeof *origin) && errno != EINPROGRESS))
        return trial_stop(trial, STATUS_FAULT, "cannot use %s: %s", device, strerror(errno));
    return trial_wait(trial, fd, POLLOUT);
}

static bool broke(struct trial *trial, const char *reason)
{
    return trial_stop(trial, STATUS_FAILED, "the request through the tunnel failed: %s", reason);
}

static bool exchange(struct trial *trial, int fd, uint32_t size)
{
    uint32_t request = htonl(size);
    if (send(fd, &request, sizeof request, 0) != sizeof request)
        return broke(trial, strerror(errno));
    for (size_t left = size; left;) {
        if (!trial_wait(trial, fd, POLLIN))
            return false;
        ssize_t received = recv(fd, NULL, left, MSG_TRUNC);
        if (received <= 0)
            return broke(trial, received ? strerror(errno) : "the response was cut short");
        left -= (size_t)received;
    }
    return true;
}

void fetch(struct trial *trial, const char *device, const struct sockaddr_in *origin, uint32_t size)
{
    int fd = tunnel_socket(SOCK_NONBLOCK);
    if (fd < 0) {
        trial_stop(trial, STATUS_FAULT, "cannot open a TCP socket: %s", strerror(errno));
        return;
    }
    if (open_connection(trial, fd, device, origin) && exchange(trial, fd, size))
        trial_mark(trial, MARK_RESPONSE);
    close(fd);
}
