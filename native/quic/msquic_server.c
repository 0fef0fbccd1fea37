/* The MsQuic server of one arm: pqshake-msquic-server LISTENERS
 *
 * The file has one `listener` line. Connections end as common/forget.h says.
 */
#include "common/forget.h"
#include "quic/library.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#define RESPONSE_MAX (100 * 1000 * 1000)

struct peer {
    HQUIC connection;
    uint16_t port;
    char request[REQUEST_MAX + 1];
    size_t request_length;
    QUIC_BUFFER response;
    LIST_ENTRY(peer) others;
};

static struct endpoint endpoint;
static bool issues_tickets;
static LIST_HEAD(, peer) peers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Never written, so all of it is the kernel's one page of zeros. */
static uint8_t zeros[RESPONSE_MAX];

static bool gather_request(struct peer *peer, const QUIC_BUFFER *pieces, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        if (pieces[i].Length > REQUEST_MAX - peer->request_length)
            return false;
        memcpy(peer->request + peer->request_length, pieces[i].Buffer, pieces[i].Length);
        peer->request_length += pieces[i].Length;
    }
    return true;
}

static bool respond(struct peer *peer, HQUIC stream)
{
    char *end;
    unsigned long size = strtoul(peer->request, &end, 10);
    if (end == peer->request || *end || size > RESPONSE_MAX)
        return false;
    peer->response = (QUIC_BUFFER){(uint32_t)size, zeros};
    return QUIC_SUCCEEDED(quic->StreamSend(stream, &peer->response, 1, QUIC_SEND_FLAG_FIN, NULL));
}

static QUIC_STATUS on_stream(HQUIC stream, void *context, QUIC_STREAM_EVENT *event)
{
    bool fine = true;
    if (event->Type == QUIC_STREAM_EVENT_RECEIVE)
        fine = gather_request(context, event->RECEIVE.Buffers, event->RECEIVE.BufferCount);
    else if (event->Type == QUIC_STREAM_EVENT_PEER_SEND_SHUTDOWN)
        fine = respond(context, stream);
    else if (event->Type == QUIC_STREAM_EVENT_SHUTDOWN_COMPLETE)
        quic->StreamClose(stream);
    if (!fine)
        quic->StreamShutdown(stream, QUIC_STREAM_SHUTDOWN_FLAG_ABORT, 1);
    return QUIC_STATUS_SUCCESS;
}

static QUIC_STATUS on_connection(HQUIC connection, void *context, QUIC_CONNECTION_EVENT *event)
{
    struct peer *peer = context;
    if (event->Type == QUIC_CONNECTION_EVENT_PEER_CERTIFICATE_RECEIVED) {
        if (endpoint_verify(&endpoint, event, NULL))
            return QUIC_STATUS_BAD_CERTIFICATE;
    } else if (event->Type == QUIC_CONNECTION_EVENT_CONNECTED && issues_tickets) {
        quic->ConnectionSendResumptionTicket(connection, QUIC_SEND_RESUMPTION_FLAG_FINAL, 0, NULL);
    } else if (event->Type == QUIC_CONNECTION_EVENT_PEER_STREAM_STARTED) {
        quic->SetCallbackHandler(event->PEER_STREAM_STARTED.Stream, (void *)on_stream, peer);
    } else if (event->Type == QUIC_CONNECTION_EVENT_SHUTDOWN_COMPLETE) {
        pthread_mutex_lock(&lock);
        LIST_REMOVE(peer, others);
        pthread_mutex_unlock(&lock);
        quic->ConnectionClose(connection);
        free(peer);
    }
    return QUIC_STATUS_SUCCESS;
}

/* Zero if there is no route. Connecting a UDP socket sends nothing. */
static uint16_t route_mtu(struct sockaddr_in local, struct sockaddr_in remote)
{
    int fd = socket(AF_INET, SOCK_DGRAM, 0), mtu = 0;
    if (fd < 0)
        return 0;
    socklen_t size = sizeof mtu;
    local.sin_port = 0;
    if (bind(fd, (struct sockaddr *)&local, sizeof local) ||
        connect(fd, (struct sockaddr *)&remote, sizeof remote) ||
        getsockopt(fd, IPPROTO_IP, IP_MTU, &mtu, &size))
        mtu = 0;
    close(fd);
    return mtu < UINT16_MAX ? (uint16_t)mtu : UINT16_MAX;
}

static QUIC_STATUS on_listener(HQUIC listener, void *context, QUIC_LISTENER_EVENT *event)
{
    (void)listener, (void)context;
    if (event->Type != QUIC_LISTENER_EVENT_NEW_CONNECTION)
        return QUIC_STATUS_SUCCESS;
    const QUIC_NEW_CONNECTION_INFO *info = event->NEW_CONNECTION.Info;
    HQUIC connection = event->NEW_CONNECTION.Connection;

    uint16_t mtu = route_mtu(info->LocalAddress->Ipv4, info->RemoteAddress->Ipv4);
    struct peer *peer = calloc(1, sizeof *peer);
    if (!peer || !mtu || QUIC_FAILED(limit_packets(connection, mtu))) {
        /* A refusal would be taken for a result. */
        perror("cannot take a connection");
        _exit(1);
    }
    peer->connection = connection;
    peer->port = QuicAddrGetPort(info->RemoteAddress);
    quic->SetCallbackHandler(connection, (void *)on_connection, peer);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&peers, peer, others);
    pthread_mutex_unlock(&lock);
    if (QUIC_FAILED(quic->ConnectionSetConfiguration(connection, endpoint.configuration)))
        quic->ConnectionShutdown(connection, QUIC_CONNECTION_SHUTDOWN_FLAG_NONE, 1);
    return QUIC_STATUS_SUCCESS;
}

static void forget(uint16_t port)
{
    pthread_mutex_lock(&lock);
    struct peer *peer;
    LIST_FOREACH (peer, &peers, others)
        if (peer->port == port)
            quic->ConnectionShutdown(peer->connection, QUIC_CONNECTION_SHUTDOWN_FLAG_SILENT, 0);
    pthread_mutex_unlock(&lock);
}

static bool open_listener(const struct fields *line)
{
    const char *address = fields_text(line, "address");
    if (!address || quic)
        return false;
    issues_tickets = fields_text(line, "ticket_key");
    if (endpoint_open(&endpoint, line))
        endpoint_listen(&endpoint, address, on_listener);
    else
        printf("refused\taddress=%s\terror=its certificate, or the key is another's\n", address);
    return true;
}

int main(int argc, char **argv)
{
    fields_read_argument(argc, argv, open_listener);
    /* MsQuic's threads still use libcrypto, which a plain exit would take down under them. */
    _exit(serve_forgets(forget));
}
