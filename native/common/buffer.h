/* A packet that finds its socket full is lost by the machine, and not by the emulated link. */
#pragma once

#include <sys/socket.h>

/* Makes room for the largest response. Without privilege, the machine's limit holds. */
static inline void enlarge_receive_buffer(int fd)
{
    const int bytes = 32 << 20;
    if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof bytes))
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes);
}
