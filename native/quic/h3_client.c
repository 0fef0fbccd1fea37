/* Times connections of OpenSSL's QUIC with HTTP/3: pqshake-h3-client PROFILES
 *
 * Beside the fields of common/trial.h, a trial has those of tls/client.c. With park=1 its
 * connections stay open until a second trial with the same id has close=1. By then the link has
 * let go of them, and so cannot lose the one packet that tells the server to.
 */
#include "common/buffer.h"
#include "common/page.h"
#include "common/reader.h"
#include "quic/http3.h"
#include "tls/handshake.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/quic.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#define PATIENCE_MS 60000
#define INITIAL_DATAGRAM_BYTES 1200
#define OPENSSL_INITIAL_RTT_MS 333

struct stream {
    SSL *ssl; /* NULL once it has ended */
    struct request *request;
    struct http3_response response;
};

struct connection {
    int64_t id;
    int fd;
    SSL *ssl, *control;
    LIST_ENTRY(connection) others;
    size_t stream_count;
    struct stream streams[];
};

struct exchange {
    struct origin *origin;
    struct trial *trial;
    struct handshake handshake;
    struct connection *connection;
};

static LIST_HEAD(, connection) parked;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* libssl looks for these two names, as pkgs/openssl/build.sh explains. With a token from an earlier
 * trial, a connection would skip the server's Retry and its amplification limit. */
const char pqshake_no_address_tokens = 1;
unsigned pqshake_initial_rtt_ms(void);

/* The handshake for which this thread is in SSL_new. */
static _Thread_local const struct handshake *opening;

unsigned pqshake_initial_rtt_ms(void)
{
    int64_t wanted_ms = opening ? opening->profile->initial_rtt_ms : 0;
    return wanted_ms ? (unsigned)wanted_ms : OPENSSL_INITIAL_RTT_MS;
}

/* When its certificate fills the datagram of its last Initial packet, OpenSSL makes that one byte
 * shorter than RFC 9000 (14.1) demands. The server drops it, and a loss-free handshake would take
 * two probe timeouts. The same section allows padding after the packets. */
static long pad_initial(BIO *socket, int operation, const char *details, size_t length, int flags,
                        long number, int result, size_t *processed)
{
    (void)socket, (void)length, (void)flags, (void)number, (void)processed;
    static _Thread_local uint8_t padded[INITIAL_DATAGRAM_BYTES];
    if (operation != BIO_CB_SENDMMSG)
        return result;
    const BIO_MMSG_CB_ARGS *batch = (const BIO_MMSG_CB_ARGS *)details;
    for (size_t i = 0; i < batch->num_msg; i++) {
        BIO_MSG *message = (BIO_MSG *)((char *)batch->msg + i * batch->stride);
        bool is_initial = (*(uint8_t *)message->data & QUIC_FORM_AND_TYPE) == QUIC_INITIAL;
        if (is_initial && message->data_len < sizeof padded) {
            memset(padded, 0, sizeof padded);
            message->data = memcpy(padded, message->data, message->data_len);
            message->data_len = sizeof padded;
            break;
        }
    }
    return result;
}

static bool open_connection(struct exchange *exchange)
{
    static const unsigned char protocol[] = {2, 'h', '3'};
    struct trial *trial = exchange->trial;
    SSL *ssl = exchange->handshake.ssl;
    if (!SSL_up_ref(ssl))
        return trial_stop(trial, STATUS_FAULT, "cannot keep a connection");
    exchange->connection->ssl = ssl;

    int fd = exchange->connection->fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&trial->source, sizeof trial->source) ||
        connect(fd, (struct sockaddr *)&trial->destination, sizeof trial->destination))
        return trial_stop(trial, STATUS_FAULT, "cannot open a socket: %s", strerror(errno));
    enlarge_receive_buffer(fd);

    if (!SSL_set_fd(ssl, fd))
        return trial_stop(trial, STATUS_FAULT, "out of memory for a connection");
    BIO_set_callback_ex(SSL_get_wbio(ssl), pad_initial);

    /* With explicit events, the control stream and the request leave in one packet. */
    uint64_t idle_ms = (uint64_t)(trial->deadline_ns / NS_PER_MS) + PATIENCE_MS;
    return (SSL_set_blocking_mode(ssl, 0) &&
            SSL_set_alpn_protos(ssl, protocol, sizeof protocol) == 0 &&
            SSL_set_default_stream_mode(ssl, SSL_DEFAULT_STREAM_MODE_NONE) &&
            SSL_set_event_handling_mode(ssl, SSL_VALUE_EVENT_HANDLING_MODE_EXPLICIT) &&
            SSL_set_feature_request_uint(ssl, SSL_VALUE_QUIC_IDLE_TIMEOUT, idle_ms)) ||
           trial_stop(trial, STATUS_FAULT, "OpenSSL cannot set up a QUIC connection");
}

static bool explain_failure(struct exchange *exchange)
{
    SSL *ssl = exchange->connection->ssl;
    SSL_CONN_CLOSE_INFO end;
    if (!SSL_get_conn_close_info(ssl, &end, sizeof end) || SSL_get_verify_result(ssl) != X509_V_OK)
        return handshake_fail(&exchange->handshake);
    const char *who = end.flags & SSL_CONN_CLOSE_FLAG_LOCAL ? "client" : "server";
    bool is_alert = end.flags & SSL_CONN_CLOSE_FLAG_TRANSPORT &&
                    end.error_code >= OSSL_QUIC_ERR_CRYPTO_ERR_BEGIN &&
                    end.error_code <= OSSL_QUIC_ERR_CRYPTO_ERR_END;
    if (end.flags & SSL_CONN_CLOSE_FLAG_LOCAL &&
        end.error_code == OSSL_QUIC_ERR_CRYPTO_BUFFER_EXCEEDED)
        return trial_stop(exchange->trial, STATUS_FAILED,
                          "OpenSSL's QUIC client holds only 16 KB of CRYPTO data behind a lost "
                          "packet; that is a limit of this client, not of QUIC or the algorithm");
    if (is_alert)
        return trial_stop(exchange->trial, STATUS_FAILED, "the %s sent the TLS alert '%s'", who,
                          (uint8_t)end.error_code == SSL_AD_CERTIFICATE_REQUIRED
                              ? "certificate required" /* OpenSSL has no name for it */
                              : SSL_alert_desc_string_long((int)end.error_code));
    return trial_stop(exchange->trial, STATUS_FAILED,
                      "the %s closed with QUIC error 0x%" PRIx64 " (%.*s)", who, end.error_code,
                      (int)end.reason_len, end.reason ? end.reason : "");
}

/* Whether a call on `ssl` without success only has to wait. If not, the trial has ended. */
static bool must_wait(struct exchange *exchange, SSL *ssl, int result)
{
    int error = SSL_get_error(ssl, result);
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE || explain_failure(exchange);
}

/* Waits for a packet, a timer or a request, and handles it. */
static bool await_progress(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    struct timeval timer;
    int no_timer;
    int64_t timer_ns = INT64_MAX;
    handshake_pause(&exchange->handshake);
    if (SSL_get_event_timeout(connection->ssl, &timer, &no_timer) && !no_timer)
        timer_ns = timer.tv_sec * NS_PER_S + timer.tv_usec * NS_PER_US;
    short events = POLLIN | (SSL_net_write_desired(connection->ssl) ? POLLOUT : 0);
    if (!trial_poll(exchange->trial, connection->fd, events, exchange->origin->wake_fd, timer_ns))
        return false;
    SSL_handle_events(connection->ssl);
    return true;
}

static bool connect_quic(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    size_t written;
    int result = SSL_connect(connection->ssl);
    SSL_handle_events(connection->ssl);
    for (; result != 1; result = SSL_connect(connection->ssl))
        if (!must_wait(exchange, connection->ssl, result) || !await_progress(exchange))
            return false;
    return ((connection->control = SSL_new_stream(connection->ssl, SSL_STREAM_FLAG_UNI)) &&
            SSL_write_ex(connection->control, http3_preface, sizeof http3_preface, &written)) ||
           explain_failure(exchange);
}

/* A new stream has room for far more than these few bytes, so the write needs no waiting. */
static bool open_stream(struct exchange *exchange, struct request *request)
{
    const struct origin *origin = exchange->origin;
    const char *host = origin->path ? origin->authority : exchange->handshake.profile->authority;
    struct connection *connection = exchange->connection;
    struct stream *stream = &connection->streams[connection->stream_count++];
    char room[24];
    uint8_t frame[HTTP3_REQUEST_MAX];
    size_t written, length = http3_request(frame, host, origin_path(origin, request, room));
    if (!length)
        return trial_stop(exchange->trial, STATUS_FAULT, "the host name is too long");
    stream->request = request;
    return ((stream->ssl = SSL_new_stream(connection->ssl, 0)) &&
            SSL_write_ex2(stream->ssl, frame, length, SSL_WRITE_FLAG_CONCLUDE, &written)) ||
           explain_failure(exchange);
}

/* Sends as many of the requests that are due as the server allows streams. */
static bool send_requests(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    size_t before = connection->stream_count;
    struct request *request;
    for (uint64_t allowed; SSL_get_quic_stream_bidi_local_avail(connection->ssl, &allowed) &&
                           allowed && (request = origin_take(exchange->origin));)
        if (!open_stream(exchange, request))
            return false;
    if (connection->stream_count == before)
        return true;
    handshake_slow_down(&exchange->handshake);
    /* The mark comes first, because the server may take over this core when the packet leaves. */
    bool in_time = before || trial_mark(exchange->trial, MARK_REQUEST);
    SSL_handle_events(connection->ssl);
    return in_time;
}

/* Reads what has arrived on a stream. */
static bool receive(struct exchange *exchange, struct stream *stream)
{
    struct http3_response *response = &stream->response;
    uint8_t data[1 << 14];
    for (size_t length; SSL_read_ex(stream->ssl, data, sizeof data, &length);) {
        handshake_slow_down(&exchange->handshake);
        trial_mark_first_byte(exchange->trial);
        http3_feed(response, data, length);
    }
    if (SSL_get_error(stream->ssl, 0) != SSL_ERROR_ZERO_RETURN)
        return must_wait(exchange, stream->ssl, 0);
    int status = http3_status(response);
    if (exchange->origin->path ? !http3_is_whole(response) : !status)
        return trial_stop(exchange->trial, STATUS_FAILED, "the response is not HTTP/3");
    bool ok = origin_received(exchange->origin, stream->request, status, response->body_bytes,
                              response->body_start);
    SSL_free(stream->ssl);
    stream->ssl = NULL;
    return ok;
}

static bool exchange_streams(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    while (send_requests(exchange)) {
        for (size_t i = 0; i < connection->stream_count; i++)
            if (connection->streams[i].ssl && !receive(exchange, &connection->streams[i]))
                return false;
        if (!origin_is_needed(exchange->origin))
            return true;
        if (!await_progress(exchange))
            break;
    }
    return false;
}

static void close_connection(struct connection *connection)
{
    if (connection->fd >= 0) {
        const SSL_SHUTDOWN_EX_ARGS done = {.quic_error_code = HTTP3_NO_ERROR};
        SSL_shutdown_ex(connection->ssl,
                        SSL_SHUTDOWN_FLAG_RAPID | SSL_SHUTDOWN_FLAG_NO_STREAM_FLUSH, &done,
                        sizeof done);
        SSL_handle_events(connection->ssl);
    }
    for (size_t i = 0; i < connection->stream_count; i++)
        SSL_free(connection->streams[i].ssl);
    SSL_free(connection->control);
    SSL_free(connection->ssl);
    if (connection->fd >= 0)
        close(connection->fd);
    free(connection);
    ERR_clear_error();
}

static struct connection *take_parked(int64_t id)
{
    pthread_mutex_lock(&lock);
    struct connection *connection = LIST_FIRST(&parked);
    while (connection && connection->id != id)
        connection = LIST_NEXT(connection, others);
    if (connection)
        LIST_REMOVE(connection, others);
    pthread_mutex_unlock(&lock);
    return connection;
}

static void measure(struct origin *origin, struct connection *connection)
{
    struct exchange exchange = {.origin = origin, .trial = origin->trial, .connection = connection};
    opening = &exchange.handshake;
    bool opened = handshake_open(&exchange.handshake, origin->trial);
    opening = NULL;
    if (opened && open_connection(&exchange) && origin_await_turn(origin)) {
        handshake_start(&exchange.handshake);
        if (connect_quic(&exchange) && exchange_streams(&exchange))
            handshake_save_session(&exchange.handshake);
    }
    if (connection->ssl)
        SSL_set_msg_callback(connection->ssl, NULL);
    handshake_close(&exchange.handshake);
}

static void load(struct origin *origin)
{
    struct connection *connection =
        calloc(1, sizeof *connection + origin->requests * sizeof *connection->streams);
    if (!connection) {
        trial_stop(origin->trial, STATUS_FAULT, "out of memory for a connection");
        return;
    }
    connection->id = origin->trial->id;
    connection->fd = -1;
    measure(origin, connection);
    if (fields_text(&origin->trial->request, "park")) {
        pthread_mutex_lock(&lock);
        LIST_INSERT_HEAD(&parked, connection, others);
        pthread_mutex_unlock(&lock);
    } else {
        close_connection(connection);
    }
}

static void run(struct trial *trial)
{
    if (!fields_text(&trial->request, "close")) {
        page_load(trial, profile_prepare_thread, load);
        return;
    }
    trial_start(trial);
    for (struct connection *connection; (connection = take_parked(trial->id));)
        close_connection(connection);
    trial_mark(trial, MARK_RESPONSE);
}

int main(int argc, char **argv)
{
    return serve_profiles(argc, argv, OSSL_QUIC_client_method(), run);
}
