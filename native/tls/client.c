/* Times TLS 1.3 connections with HTTP/1.1 or HTTP/2: pqshake-tls-client PROFILES
 *
 * Beside the fields of common/trial.h and common/page.h, a trial has profile=. A page needs HTTP/2.
 * With save_session=FILE it keeps the server's session ticket, and with save_chain=FILE its
 * Certificate message. With handshake_only=1 it sends no request. segments.h has two more fields.
 */
#include "tls/handshake.h"
#include "tls/http.h"
#include "tls/http2.h"
#include "tls/segments.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_SYN_RETRIES = 127, PATIENCE_MS = 1000 };

struct connection {
    struct origin *origin;
    struct trial *trial;
    struct handshake handshake;
    int fd;
    bool foreign;
    struct http2 *http2;
    /* HTTP/1.1 has one request. */
    struct request *request;
    char head[2500];
    size_t head_bytes;
};

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

static bool open_socket(struct connection *connection)
{
    struct trial *trial = connection->trial;
    /* Closing sends a reset, so that nothing of this connection lingers into another trial. */
    const struct linger reset = {.l_onoff = !connection->foreign, .l_linger = 0};
    int patience_ms = (int)(trial->deadline_ns / NS_PER_MS) + PATIENCE_MS;
    int fd = connection->fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) != 0 ||
        !set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) ||
        !set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) ||
        !set_option(fd, IPPROTO_TCP, TCP_SYNCNT, MOST_SYN_RETRIES) ||
        !set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, patience_ms) || !segments_limit(trial, fd) ||
        bind(fd, (struct sockaddr *)&trial->source, sizeof trial->source) != 0)
        return trial_stop(trial, STATUS_FAULT, "cannot open a socket: %s", strerror(errno));
    return SSL_set_fd(connection->handshake.ssl, fd) ||
           trial_stop(trial, STATUS_FAULT, "out of memory for a connection");
}

static bool prepare_requests(struct connection *connection)
{
    struct origin *origin = connection->origin;
    const struct profile *profile = connection->handshake.profile;
    const char *authority = connection->foreign ? origin->authority : profile->authority;
    if (profile->http2)
        return (connection->http2 = http2_new(origin, authority));
    if (origin->wake_fd >= 0)
        return trial_stop(connection->trial, STATUS_FAULT, "a page needs HTTP/2");
    char room[24];
    connection->request = origin_take(origin);
    connection->head_bytes = (size_t)snprintf(
        connection->head, sizeof connection->head, "GET %s HTTP/1.1\r\nHost: %s\r\n%s\r\n",
        origin_path(origin, connection->request, room), authority,
        connection->foreign ? "User-Agent: pqshake\r\n" : "");
    return connection->head_bytes < sizeof connection->head ||
           trial_stop(connection->trial, STATUS_FAULT, "the trial's request is too long");
}

static bool socket_failed(struct connection *connection, int error)
{
    struct trial *trial = connection->trial;
    switch (error) {
    case ETIMEDOUT: /* The kernel gave up early. The trial is as unfinished as any other. */
        return trial_wait(trial, -1, 0);
    case ECONNREFUSED:
        return trial_stop(trial, STATUS_FAILED, "the server refused the connection");
    case ECONNRESET:
    case EPIPE:
        return trial_stop(trial, STATUS_FAILED, "the server reset the connection");
    case EHOSTUNREACH:
    case ENETUNREACH: /* In the testbed, only a fault of ours leaves no route. */
        return trial_stop(trial, connection->foreign ? STATUS_FAILED : STATUS_FAULT,
                          "the server is unreachable");
    default:
        return trial_stop(trial, STATUS_FAULT, "socket: %s", strerror(error));
    }
}

static bool connect_tcp(struct connection *connection)
{
    struct trial *trial = connection->trial;
    int error = 0;
    socklen_t size = sizeof error;
    if (connect(connection->fd, (struct sockaddr *)&trial->destination, sizeof trial->destination) &&
        errno != EINPROGRESS)
        return socket_failed(connection, errno);
    handshake_pause(&connection->handshake);
    if (!trial_wait(trial, connection->fd, POLLOUT))
        return false;
    if (getsockopt(connection->fd, SOL_SOCKET, SO_ERROR, &error, &size) != 0)
        error = errno;
    return error ? socket_failed(connection, error) : trial_mark(trial, MARK_TCP);
}

/* After an OpenSSL call without success: true once it is worth repeating. */
static bool await_progress(struct connection *connection, int result)
{
    int error = errno;
    handshake_pause(&connection->handshake);
    switch (SSL_get_error(connection->handshake.ssl, result)) {
    case SSL_ERROR_WANT_READ:
        return trial_poll(connection->trial, connection->fd, POLLIN, connection->origin->wake_fd,
                          INT64_MAX);
    case SSL_ERROR_WANT_WRITE:
        return trial_wait(connection->trial, connection->fd, POLLOUT);
    case SSL_ERROR_SYSCALL:
        if (error && error != EAGAIN && error != EINPROGRESS)
            return socket_failed(connection, error);
        /* fall through */
    default:
        return handshake_fail(&connection->handshake);
    }
}

static bool connect_tls(struct connection *connection)
{
    size_t written;
    if (!segments_split_hello(connection->trial, connection->handshake.ssl, connection->fd))
        return socket_failed(connection, errno);
    while (connection->handshake.profile->early_data &&
           !SSL_write_early_data(connection->handshake.ssl, connection->head,
                                 connection->head_bytes, &written))
        if (!await_progress(connection, 0))
            return false;
    for (int result; (result = SSL_connect(connection->handshake.ssl)) != 1;)
        if (!await_progress(connection, result))
            return false;
    return connection->trial->status == STATUS_OK;
}

static bool send_all(struct connection *connection, const void *data, size_t length)
{
    for (size_t written; !SSL_write_ex(connection->handshake.ssl, data, length, &written);)
        if (!await_progress(connection, 0))
            return false;
    return true;
}

static bool send_head(struct connection *connection)
{
    if (!connection->handshake.profile->early_data)
        return send_all(connection, connection->head, connection->head_bytes);
    return SSL_get_early_data_status(connection->handshake.ssl) == SSL_EARLY_DATA_ACCEPTED ||
           trial_stop(connection->trial, STATUS_FAILED, "the server refused the early data");
}

/* After a read without success. Many servers close without TLS's own farewell. */
static bool server_closed(const struct connection *connection)
{
    return SSL_get_error(connection->handshake.ssl, 0) == SSL_ERROR_ZERO_RETURN ||
           ERR_GET_REASON(ERR_peek_error()) == SSL_R_UNEXPECTED_EOF_WHILE_READING;
}

static bool receive_response(struct connection *connection)
{
    struct trial *trial = connection->trial;
    struct http_response response = {0};
    char data[SSL3_RT_MAX_PLAIN_LENGTH];
    while (response.part < HTTP_COMPLETE && trial_remaining_ns(trial) > 0) {
        size_t length;
        if (SSL_read_ex(connection->handshake.ssl, data, sizeof data, &length)) {
            handshake_slow_down(&connection->handshake);
            trial_mark_first_byte(trial);
            http_feed(&response, data, length);
        } else if (response.part == HTTP_BODY_UNTIL_CLOSE && server_closed(connection)) {
            response.part = HTTP_COMPLETE;
        } else if (!await_progress(connection, 0)) {
            return false;
        }
    }
    if (response.part == HTTP_MALFORMED)
        return trial_stop(trial, STATUS_FAILED, "the response is not well-formed HTTP/1.1");
    if (response.part != HTTP_COMPLETE)
        return trial_stop(trial, STATUS_TIMEOUT, "deadline passed");
    return origin_received(connection->origin, connection->request, response.status,
                           response.body_bytes, response.body_start);
}

static bool exchange_streams(struct connection *connection)
{
    const unsigned char *protocol;
    unsigned protocol_bytes;
    SSL_get0_alpn_selected(connection->handshake.ssl, &protocol, &protocol_bytes);
    if (!protocol_bytes)
        return trial_stop(connection->trial, STATUS_FAILED, "the server does not speak HTTP/2");
    while (origin_is_needed(connection->origin)) {
        uint8_t data[SSL3_RT_MAX_PLAIN_LENGTH];
        size_t length;
        ssize_t due = http2_output(connection->http2, data, sizeof data);
        if (due < 0 || (due && !send_all(connection, data, (size_t)due)))
            return false;
        if (due)
            continue;
        if (SSL_read_ex(connection->handshake.ssl, data, sizeof data, &length)) {
            handshake_slow_down(&connection->handshake);
            if (!http2_input(connection->http2, data, length))
                return false;
        } else if (!await_progress(connection, 0)) {
            return false;
        }
    }
    return true;
}

static bool exchange(struct connection *connection)
{
    if (fields_text(&connection->trial->request, "handshake_only"))
        return trial_mark(connection->trial, MARK_RESPONSE);
    handshake_slow_down(&connection->handshake);
    /* Before the write, during which the server may already take this core and answer. */
    if (!trial_mark(connection->trial, MARK_REQUEST))
        return false;
    return connection->http2 ? exchange_streams(connection)
                             : send_head(connection) && receive_response(connection);
}

static void load(struct origin *origin)
{
    struct trial *trial = origin->trial;
    struct connection connection = {
        .origin = origin, .trial = trial, .fd = -1, .foreign = origin->path};
    if (handshake_open(&connection.handshake, trial) && prepare_requests(&connection) &&
        open_socket(&connection) && origin_await_turn(origin)) {
        handshake_start(&connection.handshake);
        if (connect_tcp(&connection) && connect_tls(&connection) && exchange(&connection))
            handshake_save_session(&connection.handshake);
    }
    if (trial->status == STATUS_OK && connection.handshake.profile->early_data)
        trial_report(trial, "early_data", "1");
    if (trial->status == STATUS_TIMEOUT)
        segments_report(trial, connection.fd);
    if (connection.foreign && trial->status == STATUS_OK)
        SSL_shutdown(connection.handshake.ssl);
    if (connection.fd >= 0)
        close(connection.fd);
    http2_free(connection.http2);
    handshake_close(&connection.handshake);
}

static void run(struct trial *trial)
{
    page_load(trial, profile_prepare_thread, load);
}

int main(int argc, char **argv)
{
    return serve_profiles(argc, argv, TLS_client_method(), run);
}
