#include "vpn/tunnel.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

int tunnel_socket(int flags)
{
    const struct linger reset = {.l_onoff = 1};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), on = 1;
    if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) ||
                    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
                    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "cubic", strlen("cubic")))) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Many tunnels to one server are up at once, so the route alone does not choose the device. */
static bool connect_through(const struct tunnel *tunnel, int fd, in_port_t source_port)
{
    struct sockaddr_in source = {.sin_family = AF_INET, .sin_port = source_port};
    return fd >= 0 &&
           !setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, tunnel->device, sizeof tunnel->device) &&
           !bind(fd, (struct sockaddr *)&source, sizeof source) &&
           (!connect(fd, (const struct sockaddr *)&tunnel->origin, sizeof tunnel->origin) ||
            errno == EINPROGRESS);
}

static bool unusable(struct trial *trial, const struct tunnel *tunnel)
{
    return trial_stop(trial, STATUS_FAULT, "cannot use %s: %s", tunnel->device, strerror(errno));
}

bool tunnel_knock(struct trial *trial, const struct tunnel *tunnel)
{
    /* Its port is the origin's, because a free one could be that of a trial yet to start. */
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool sent = (connect_through(tunnel, fd, tunnel->origin.sin_port) && send(fd, "", 0, 0) == 0) ||
                unusable(trial, tunnel);
    if (fd >= 0)
        close(fd);
    return sent;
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

void tunnel_fetch(struct trial *trial, const struct tunnel *tunnel, uint32_t size)
{
    int fd = tunnel_socket(SOCK_NONBLOCK);
    if (!connect_through(tunnel, fd, trial->source.sin_port))
        unusable(trial, tunnel);
    else if (trial_wait(trial, fd, POLLOUT) && exchange(trial, fd, size))
        trial_mark(trial, MARK_RESPONSE);
    if (fd >= 0)
        close(fd);
}
