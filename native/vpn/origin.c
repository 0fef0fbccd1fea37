/* What a VPN client fetches a response from, through its tunnel.
 *
 *   pqshake-vpn-origin PORT PATIENCE_MS
 *
 * A client sends a size, as four bytes in network order, and gets that many bytes.
 */
#include "vpn/fetch.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *respond(void *argument)
{
    static const char zeros[1 << 16];
    int fd = (int)(intptr_t)argument;
    uint32_t size;
    if (recv(fd, &size, sizeof size, MSG_WAITALL) == sizeof size) {
        ssize_t sent = 0;
        for (size_t left = ntohl(size); left && sent >= 0; left -= (size_t)sent)
            sent = send(fd, zeros, left < sizeof zeros ? left : sizeof zeros, MSG_NOSIGNAL);
    }
    close(fd);
    return NULL;
}

/* Clients vanish with their tunnels, so their connections must expire. They inherit the limits. */
static int listen_on(uint16_t port, int patience_ms)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct timeval patience = {.tv_sec = patience_ms / 1000 + 1};
    int fd = tunnel_socket(0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &patience_ms, sizeof patience_ms) ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) ||
        bind(fd, (struct sockaddr *)&address, sizeof address) || listen(fd, SOMAXCONN))
        return -1;
    return fd;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: pqshake-vpn-origin PORT PATIENCE_MS\n", stderr);
        return 2;
    }
    int listener = listen_on((uint16_t)atoi(argv[1]), atoi(argv[2]));
    if (listener < 0) {
        perror("cannot listen");
        return 1;
    }
    puts("ready");
    fflush(stdout);
    for (;;) {
        int fd = accept(listener, NULL, NULL);
        if (fd < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED))
            continue;
        pthread_t thread;
        if (fd < 0 || (errno = pthread_create(&thread, NULL, respond, (void *)(intptr_t)fd))) {
            perror("cannot take a connection");
            return 1;
        }
        pthread_detach(thread);
    }
}
