/* Times the MsQuic connections of one arm, each with one request: pqshake-msquic-client PROFILES
 *
 *   profile  host= and the fields in library.h. There is just one.
 *   trial    ... mtu= response_bytes= [keylog=] [save_session=FILE | session=FILE [early_data=1]]
 *
 * MsQuic works in threads of its own. From the start of a connection until it is closed, only
 * their callbacks touch the trial; the trial's thread just waits.
 */
#include "common/trial.h"
#include "quic/library.h"
#include "quic/ticket.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* QUIC carries a TLS alert as this error code plus the alert's number. */
#define CRYPTO_ERROR 0x100

static struct endpoint endpoint;
static const char *host;

struct connection {
    struct trial *trial;
    HQUIC handle;
    sem_t ended;
    bool verified, resumed, early_data;
    const char *session, *save_session;
    bool has_ticket;
    uint64_t early_bytes;
    int64_t response_bytes, received_bytes;
    char request_text[REQUEST_MAX + 1];
    QUIC_BUFFER request;
    QUIC_TLS_SECRETS secrets;
};

static bool check(struct trial *trial, QUIC_STATUS status, const char *step)
{
    return QUIC_SUCCEEDED(status) ||
           trial_stop(trial, STATUS_FAULT, "MsQuic cannot %s: %s", step, strerror((int)status));
}

static void wake_if_ended(struct connection *connection)
{
    struct trial *trial = connection->trial;
    bool awaits_ticket = connection->save_session && !connection->has_ticket;
    if (trial->end_ns && (trial->status != STATUS_OK || !awaits_ticket))
        sem_post(&connection->ended);
}

static void finish_response(struct connection *connection)
{
    if (connection->received_bytes == connection->response_bytes)
        trial_mark(connection->trial, MARK_RESPONSE);
    else
        trial_stop(connection->trial, STATUS_FAILED,
                   "the response has %" PRId64 " bytes, not %" PRId64, connection->received_bytes,
                   connection->response_bytes);
}

static void close_stream(struct connection *connection, HQUIC stream)
{
    uint32_t size = sizeof connection->early_bytes;
    if (connection->early_data)
        quic->GetParam(stream, QUIC_PARAM_STREAM_0RTT_LENGTH, &size, &connection->early_bytes);
    quic->StreamClose(stream);
}

static QUIC_STATUS on_stream(HQUIC stream, void *context, QUIC_STREAM_EVENT *event)
{
    struct connection *connection = context;
    if (event->Type == QUIC_STREAM_EVENT_RECEIVE)
        trial_mark_first_byte(connection->trial);
    if (event->Type == QUIC_STREAM_EVENT_RECEIVE)
        connection->received_bytes += (int64_t)event->RECEIVE.TotalBufferLength;
    else if (event->Type == QUIC_STREAM_EVENT_PEER_SEND_SHUTDOWN)
        finish_response(connection);
    else if (event->Type == QUIC_STREAM_EVENT_PEER_SEND_ABORTED)
        trial_stop(connection->trial, STATUS_FAILED, "the server refused the request");
    else if (event->Type == QUIC_STREAM_EVENT_SHUTDOWN_COMPLETE)
        close_stream(connection, stream);
    wake_if_ended(connection);
    return QUIC_STATUS_SUCCESS;
}

static bool send_request(struct connection *connection)
{
    struct trial *trial = connection->trial;
    HQUIC stream;
    if (!check(trial,
               quic->StreamOpen(connection->handle, QUIC_STREAM_OPEN_FLAG_NONE, on_stream,
                                connection, &stream),
               "open a stream"))
        return false;
    QUIC_SEND_FLAGS whole = QUIC_SEND_FLAG_START | QUIC_SEND_FLAG_FIN;
    if (connection->early_data)
        whole |= QUIC_SEND_FLAG_ALLOW_0_RTT;
    if (check(trial, quic->StreamSend(stream, &connection->request, 1, whole, NULL), "send"))
        return true;
    quic->StreamClose(stream);
    return false;
}

static bool accept_server(struct connection *connection, const QUIC_CONNECTION_EVENT *event)
{
    struct trial *trial = connection->trial;
    const char *wrong = endpoint_verify(&endpoint, event, host);
    if (wrong)
        return trial_stop(trial, STATUS_FAILED, "the server's certificate was refused: %s", wrong);
    return connection->verified = true;
}

static const char *alert_name(uint64_t alert)
{
    switch (alert) {
    case 40:
        return "handshake failure";
    case 42:
        return "bad certificate";
    case 47:
        return "illegal parameter";
    case 80:
        return "internal error";
    case 116:
        return "certificate required";
    default:
        return "see RFC 8446";
    }
}

static void explain_close(struct trial *trial, QUIC_STATUS status, uint64_t code)
{
    if (code >> 8 == CRYPTO_ERROR >> 8)
        trial_stop(trial, STATUS_FAILED, "TLS alert %" PRIu64 " (%s)", code - CRYPTO_ERROR,
                   alert_name(code - CRYPTO_ERROR));
    else if (status == QUIC_STATUS_ADDRESS_IN_USE || status == QUIC_STATUS_OUT_OF_MEMORY ||
             status == QUIC_STATUS_ADDRESS_NOT_AVAILABLE || status == EMFILE)
        check(trial, status, "open a socket");
    /* MsQuic's patience has a limit of its own. The trial is then as unfinished as any other. */
    else if (status != QUIC_STATUS_CONNECTION_TIMEOUT)
        trial_stop(trial, STATUS_FAILED, "QUIC error 0x%" PRIx64 ": %s", code,
                   strerror((int)status));
}

static QUIC_STATUS on_connection(HQUIC handle, void *context, QUIC_CONNECTION_EVENT *event)
{
    (void)handle;
    struct connection *connection = context;
    struct trial *trial = connection->trial;
    QUIC_STATUS answer = QUIC_STATUS_SUCCESS;
    if (event->Type == QUIC_CONNECTION_EVENT_PEER_CERTIFICATE_RECEIVED) {
        if (!accept_server(connection, event))
            answer = QUIC_STATUS_BAD_CERTIFICATE;
    } else if (event->Type == QUIC_CONNECTION_EVENT_CONNECTED) {
        connection->resumed = event->CONNECTED.SessionResumed;
        if (!connection->verified && !connection->resumed)
            trial_stop(trial, STATUS_FAILED, "the server showed no certificate");
        else if (connection->session && !connection->resumed)
            trial_stop(trial, STATUS_FAILED, "the session was not resumed");
        else if (trial_mark(trial, MARK_TLS) &&
                 (connection->early_data || send_request(connection)))
            trial_mark(trial, MARK_REQUEST);
    } else if (event->Type == QUIC_CONNECTION_EVENT_RESUMPTION_TICKET_RECEIVED) {
        connection->has_ticket =
            ticket_keep(event->RESUMPTION_TICKET_RECEIVED.ResumptionTicket,
                        event->RESUMPTION_TICKET_RECEIVED.ResumptionTicketLength);
    } else if (event->Type == QUIC_CONNECTION_EVENT_SHUTDOWN_INITIATED_BY_TRANSPORT) {
        explain_close(trial, event->SHUTDOWN_INITIATED_BY_TRANSPORT.Status,
                      event->SHUTDOWN_INITIATED_BY_TRANSPORT.ErrorCode);
    } else if (event->Type == QUIC_CONNECTION_EVENT_SHUTDOWN_INITIATED_BY_PEER) {
        trial_stop(trial, STATUS_FAILED, "the server closed the connection");
    }
    wake_if_ended(connection);
    return answer;
}

static QUIC_STATUS set_address(HQUIC handle, uint32_t which, struct sockaddr_in address)
{
    QUIC_ADDR value = {.Ipv4 = address};
    return quic->SetParam(handle, which, sizeof value, &value);
}

static bool prepare(struct connection *connection, bool log_secrets)
{
    struct trial *trial = connection->trial;
    int64_t mtu;
    if (!fields_integer(&trial->request, "mtu", 1, UINT16_MAX, &mtu) ||
        !fields_integer(&trial->request, "response_bytes", 0, UINT32_MAX,
                        &connection->response_bytes))
        return trial_stop(trial, STATUS_FAULT, "malformed trial");
    connection->session = fields_text(&trial->request, "session");
    connection->save_session = fields_text(&trial->request, "save_session");
    connection->early_data = fields_text(&trial->request, "early_data");
    connection->request.Buffer = (uint8_t *)connection->request_text;
    connection->request.Length =
        (uint32_t)snprintf(connection->request_text, sizeof connection->request_text, "%" PRId64,
                           connection->response_bytes);

    QUIC_STATUS status =
        quic->ConnectionOpen(endpoint.registration, on_connection, connection, &connection->handle);
    HQUIC handle = connection->handle;
    if (QUIC_SUCCEEDED(status))
        status = set_address(handle, QUIC_PARAM_CONN_LOCAL_ADDRESS, trial->source);
    if (QUIC_SUCCEEDED(status))
        status = set_address(handle, QUIC_PARAM_CONN_REMOTE_ADDRESS, trial->destination);
    if (QUIC_SUCCEEDED(status))
        status = limit_packets(handle, (uint16_t)mtu);
    if (QUIC_SUCCEEDED(status) && connection->session)
        status = ticket_offer(handle, connection->session);
    if (QUIC_SUCCEEDED(status) && log_secrets)
        status = quic->SetParam(handle, QUIC_PARAM_CONN_TLS_SECRETS, sizeof connection->secrets,
                                &connection->secrets);
    return check(trial, status, "set up a connection");
}

static void connect_and_wait(struct connection *connection)
{
    struct trial *trial = connection->trial;
    trial_start(trial);
    struct timespec deadline = to_timespec(trial->start_ns + trial->deadline_ns);
    if (connection->early_data && !send_request(connection))
        return;
    if (!check(trial,
               quic->ConnectionStart(connection->handle, endpoint.configuration, AF_INET, host,
                                     ntohs(trial->destination.sin_port)),
               "connect"))
        return;
    while (sem_clockwait(&connection->ended, CLOCK_MONOTONIC, &deadline) && errno == EINTR)
        ;
}

static void print_hex(FILE *file, const uint8_t *bytes, size_t count, char end)
{
    for (size_t i = 0; i < count; i++)
        fprintf(file, "%02x", bytes[i]);
    fputc(end, file);
}

/* The lines fit the stream's buffer, so they are one write: other processes append too. */
static bool write_secrets(const QUIC_TLS_SECRETS *secrets, const char *path)
{
    const struct {
        const char *label;
        bool known;
        const uint8_t *value;
    } lines[] = {
#define LINE(label, name) {label, secrets->IsSet.name, secrets->name}
        LINE("CLIENT_EARLY_TRAFFIC_SECRET", ClientEarlyTrafficSecret),
        LINE("CLIENT_HANDSHAKE_TRAFFIC_SECRET", ClientHandshakeTrafficSecret),
        LINE("SERVER_HANDSHAKE_TRAFFIC_SECRET", ServerHandshakeTrafficSecret),
        LINE("CLIENT_TRAFFIC_SECRET_0", ClientTrafficSecret0),
        LINE("SERVER_TRAFFIC_SECRET_0", ServerTrafficSecret0),
#undef LINE
    };
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "a");
    if (!file)
        return false;
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        if (!lines[i].known)
            continue;
        fprintf(file, "%s ", lines[i].label);
        print_hex(file, secrets->ClientRandom, sizeof secrets->ClientRandom, ' ');
        print_hex(file, lines[i].value, secrets->SecretLength, '\n');
    }
    return fclose(file) == 0;
}

static void run(struct trial *trial)
{
    struct connection connection = {.trial = trial};
    const char *keylog = fields_text(&trial->request, "keylog");
    sem_init(&connection.ended, 0, 0);
    if (prepare(&connection, keylog != NULL))
        connect_and_wait(&connection);
    /* Closing sends nothing, and returns after the last callback. */
    if (connection.handle)
        quic->ConnectionClose(connection.handle);
    sem_destroy(&connection.ended);
    if (!trial->end_ns)
        trial_stop(trial, STATUS_TIMEOUT, "deadline passed");
    if (connection.early_data)
        trial_report(trial, "early_bytes", "%" PRIu64, connection.early_bytes);
    if (connection.save_session && !ticket_save(connection.save_session))
        trial_stop(trial, STATUS_FAILED, "the server sent no session ticket");
    if (keylog && !write_secrets(&connection.secrets, keylog)) {
        perror("cannot write the key log");
        _exit(1);
    }
}

static bool take_profile(const struct fields *line)
{
    return !quic && (host = fields_text(line, "host")) && endpoint_open(&endpoint, line);
}

int main(int argc, char **argv)
{
    fields_read_argument(argc, argv, take_profile);
    /* MsQuic's threads still use libcrypto, which a plain exit would take down under them. */
    _exit(serve_trials(&(struct client){.run = run}));
}
