/* Like inetd, but it starts the server before its connection comes, and so outside a trial's time:
 *
 *   pqshake-standby CONTROL PROGRAM [ARGUMENT]...
 *
 * Whoever connects to the Unix socket CONTROL writes "ADDRESS PORT\n". PROGRAM is then started. It
 * must speak first, and once it has, the answer is "ready\n", and one TCP connection is accepted
 * there. The end of either connection ends the other, and PROGRAM's input and output.
 *
 * A running program cannot be handed a socket, so the bytes are relayed. Each write of PROGRAM is
 * one write to the connection, with TCP_NODELAY, which gives the segments that it would have sent.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { LONGEST_WRITE = 1 << 18 };

struct program {
    int input, output;
};

static int require(int result, const char *step)
{
    if (result >= 0)
        return result;
    fprintf(stderr, "cannot %s: %s\n", step, strerror(errno));
    exit(1);
}

static void turn_on(int fd, int level, int option)
{
    require(setsockopt(fd, level, option, &(int){1}, sizeof(int)), "set a socket's option");
}

static int listen_on(const void *address, socklen_t length)
{
    int family = ((const struct sockaddr *)address)->sa_family;
    int fd = require(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
    turn_on(fd, SOL_SOCKET, SO_REUSEADDR);
    require(bind(fd, address, length), "bind a socket");
    require(listen(fd, SOMAXCONN), "listen");
    return fd;
}

static struct sockaddr_in read_request(int control)
{
    char line[64] = "", host[INET_ADDRSTRLEN];
    unsigned short port;
    struct sockaddr_in address = {.sin_family = AF_INET};
    require((int)read(control, line, sizeof line - 1), "read a request");
    if (sscanf(line, "%15s %hu", host, &port) != 2 || !inet_aton(host, &address.sin_addr)) {
        fputs("a request must be an address and a port\n", stderr);
        exit(1);
    }
    address.sin_port = htons(port);
    return address;
}

static struct program start(char **arguments)
{
    int input[2], output[2];
    require(pipe2(input, O_CLOEXEC), "make a pipe");
    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, output), "make a socket pair");
    if (!require(fork(), "start a process")) {
        signal(SIGCHLD, SIG_DFL);
        require(dup2(input[0], STDIN_FILENO), "redirect the input");
        require(dup2(output[1], STDOUT_FILENO), "redirect the output");
        require(execvp(arguments[0], arguments), "run the program");
    }
    close(input[0]);
    close(output[1]);
    return (struct program){input[1], output[0]};
}

/* Waits until one of two descriptors can be read, and returns it. Exits if `control` ends first. */
static int next_readable(int control, int first, int second)
{
    struct pollfd watched[] = {{control, POLLIN, 0}, {first, POLLIN, 0}, {second, POLLIN, 0}};
    require(poll(watched, sizeof watched / sizeof *watched, -1), "poll");
    if (watched[0].revents)
        exit(0);
    return watched[1].revents ? first : second;
}

static bool relay(int from, int to)
{
    static char data[LONGEST_WRITE];
    ssize_t length = read(from, data, sizeof data);
    return length > 0 && write(to, data, (size_t)length) == length;
}

static void serve(int control, char **arguments)
{
    struct sockaddr_in address = read_request(control);
    struct program program = start(arguments);
    if (recv(next_readable(control, program.output, -1), &(char){0}, 1, MSG_PEEK) < 1)
        return; /* it has said why */
    int listener = listen_on(&address, sizeof address);
    turn_on(listener, IPPROTO_TCP, TCP_NODELAY);
    require(dprintf(control, "ready\n"), "answer a request");

    int connection = require(accept(next_readable(control, listener, -1), NULL, NULL), "accept");
    for (bool is_open = true; is_open;) {
        int from = next_readable(control, program.output, connection);
        is_open = relay(from, from == connection ? program.input : connection);
    }
}

int main(int argc, char **argv)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (argc < 3 || strlen(argv[1]) >= sizeof address.sun_path) {
        fputs("usage: pqshake-standby CONTROL PROGRAM..., with under 108 bytes in CONTROL\n", stderr);
        return 2;
    }
    strcpy(address.sun_path, argv[1]);
    int requests = listen_on(&address, sizeof address);
    signal(SIGCHLD, SIG_IGN);
    puts("listening");
    fflush(stdout);
    for (;;) {
        int control = require(accept4(requests, NULL, NULL, SOCK_CLOEXEC), "accept a request");
        if (!require(fork(), "start a process")) {
            serve(control, argv + 2);
            return 0;
        }
        close(control);
    }
}
