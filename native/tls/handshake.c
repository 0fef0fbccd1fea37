#include "tls/handshake.h"

#include "common/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { HEADER_BYTES = 4, SCHEME_BYTES = 2, LENGTH_BYTES = 2 };

void handshake_start(struct handshake *handshake)
{
    bool slow = handshake->profile->slowdown > 1;
    if (slow) /* by default a sleep may last 50 us longer */
        prctl(PR_SET_TIMERSLACK, 1);
    trial_start(handshake->trial);
    if (slow)
        handshake->slowed_cpu_ns = handshake->trial->cpu_ns;
}

/* It sleeps, so that other trials can have the core. A sleep that ends late shortens the next. */
void handshake_slow_down(struct handshake *handshake)
{
    if (!handshake->slowed_cpu_ns)
        return;
    int64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - handshake->slowed_cpu_ns;
    int64_t owed_ns =
        (int64_t)((double)cpu_ns * (handshake->profile->slowdown - 1)) - handshake->overslept_ns;
    int64_t remaining_ns = trial_remaining_ns(handshake->trial), now = now_ns();
    struct timespec until = to_timespec(now + (owed_ns < remaining_ns ? owed_ns : remaining_ns));
    while (owed_ns > 0 && clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        ;
    handshake->overslept_ns = now_ns() - now - owed_ns;
    handshake->slowed_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void handshake_pause(struct handshake *handshake)
{
    handshake_slow_down(handshake);
    handshake->overslept_ns = 0;
}

/* OpenSSL calls this just before it flushes. A mark after the write could include the server's
 * work, whenever the server takes over this core on waking. */
static void sent(struct handshake *handshake, const uint8_t *message, size_t length)
{
    if (message[0] == SSL3_MT_CLIENT_HELLO) {
        if (handshake->client_hellos++ == 0) {
            trial_mark(handshake->trial, MARK_HELLO);
            handshake->first_hello_bytes = length;
        }
        handshake->hello_bytes = length;
        hello_key_share(message, length, &handshake->offered);
    } else if (message[0] == SSL3_MT_CERTIFICATE_VERIFY) {
        handshake->client_signed = true;
    } else if (message[0] == SSL3_MT_FINISHED) {
        trial_mark(handshake->trial, MARK_TLS);
    }
}

static void save_chain(struct trial *trial, const uint8_t *message, size_t length)
{
    const char *path = fields_text(&trial->request, "save_chain");
    if (!path)
        return;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || write(fd, message, length) != (ssize_t)length)
        trial_stop(trial, STATUS_FAULT, "cannot save the chain in %s", path);
    if (fd >= 0)
        close(fd);
}

static void received(struct handshake *handshake, const uint8_t *message, size_t length)
{
    const size_t before_signature = HEADER_BYTES + SCHEME_BYTES + LENGTH_BYTES;
    if (message[0] == SSL3_MT_SERVER_HELLO) {
        hello_key_share(message, length, &handshake->chosen);
    } else if (message[0] == SSL3_MT_CERTIFICATE) {
        handshake->certificate_bytes = length;
        save_chain(handshake->trial, message, length);
    } else if (message[0] == SSL3_MT_COMPRESSED_CERTIFICATE) {
        struct reader body = {.at = message + HEADER_BYTES, .left = length - HEADER_BYTES};
        handshake->certificate_bytes = length;
        handshake->compression = take_number(&body, 2);
        handshake->uncompressed_certificate_bytes = HEADER_BYTES + take_number(&body, 3);
    } else if (message[0] == SSL3_MT_CERTIFICATE_VERIFY && length >= before_signature) {
        handshake->signature = (unsigned)message[HEADER_BYTES] << 8 | message[HEADER_BYTES + 1];
        handshake->signature_bytes = length - before_signature;
    }
}

static void observe(int writing, int version, int type, const void *message, size_t length,
                    SSL *ssl, void *handshake)
{
    (void)version, (void)ssl;
    if (writing)
        handshake_slow_down(handshake);
    if (type == SSL3_RT_HANDSHAKE && length >= HEADER_BYTES)
        (writing ? sent : received)(handshake, message, length);
    else if (type == SSL3_RT_ALERT && !writing && length == 2)
        ((struct handshake *)handshake)->got_alert = ((const uint8_t *)message)[0] == SSL3_AL_FATAL;
}

/* A copy, because OpenSSL retires a session that has been used. */
static bool offer_session(SSL *ssl, const SSL_SESSION *session)
{
    SSL_SESSION *copy = SSL_SESSION_dup(session);
    bool ok = copy && SSL_set_session(ssl, copy);
    SSL_SESSION_free(copy);
    return ok;
}

bool handshake_open(struct handshake *handshake, struct trial *trial)
{
    const struct profile *profile = profile_of(trial);
    *handshake = (struct handshake){.trial = trial, .profile = profile};
    if (!profile)
        return false;
    ERR_clear_error();
    SSL *ssl = handshake->ssl = SSL_new(profile->context);
    if (!ssl || (!profile->host_is_address && !SSL_set_tlsext_host_name(ssl, profile->host)) ||
        (profile->session && !offer_session(ssl, profile->session)))
        return trial_stop(trial, STATUS_FAULT, "out of memory for a connection");
    SSL_set_msg_callback(ssl, observe);
    SSL_set_msg_callback_arg(ssl, handshake);
    return true;
}

void handshake_save_session(struct handshake *handshake)
{
    const char *path = fields_text(&handshake->trial->request, "save_session");
    if (!path)
        return;
    SSL_SESSION *session = SSL_get0_session(handshake->ssl);
    if (!SSL_SESSION_has_ticket(session)) {
        trial_stop(handshake->trial, STATUS_FAILED, "the server sent no session ticket");
        return;
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    BIO *file = fd < 0 ? NULL : BIO_new_fd(fd, BIO_NOCLOSE);
    if (!file || !PEM_write_bio_SSL_SESSION(file, session))
        trial_stop(handshake->trial, STATUS_FAULT, "cannot save the session in %s", path);
    BIO_free(file);
    if (fd >= 0)
        close(fd);
}

bool handshake_fail(struct handshake *handshake)
{
    struct trial *trial = handshake->trial;
    bool local = ERR_GET_REASON(ERR_peek_error()) == ERR_R_MALLOC_FAILURE;
    char reason[300];
    bool known = openssl_errors(reason, sizeof reason);
    long verdict = SSL_get_verify_result(handshake->ssl);
    if (verdict != X509_V_OK && !local)
        return trial_stop(trial, STATUS_FAILED, "the server's certificate was refused: %s",
                          X509_verify_cert_error_string(verdict));
    return trial_stop(trial, local ? STATUS_FAULT : STATUS_FAILED, "%s",
                      known ? reason : "the server closed the connection");
}

void handshake_close(struct handshake *handshake)
{
    struct trial *trial = handshake->trial;
    if (handshake->client_hellos)
        trial_report(trial, "first_hello_bytes", "%zu", handshake->first_hello_bytes);
    if (handshake->got_alert)
        trial_report(trial, "alert", "1");
    if (handshake->chosen.group) {
        trial_report(trial, "group", "%u", handshake->chosen.group);
        trial_report(trial, "hello_retry", "%s", handshake->client_hellos > 1 ? "true" : "false");
        trial_report(trial, "hello_bytes", "%zu", handshake->hello_bytes);
        trial_report(trial, "key_share_bytes", "%zu", handshake->offered.bytes);
        trial_report(trial, "server_key_share_bytes", "%zu", handshake->chosen.bytes);
        trial_report(trial, "resumed", "%d", SSL_session_reused(handshake->ssl));
        trial_report(trial, "client_signed", "%d", handshake->client_signed);
    }
    const SSL_CIPHER *cipher =
        handshake->chosen.group ? SSL_get_current_cipher(handshake->ssl) : NULL;
    if (cipher)
        trial_report(trial, "cipher", "%u", SSL_CIPHER_get_protocol_id(cipher));
    if (handshake->signature) {
        trial_report(trial, "signature", "%u", handshake->signature);
        trial_report(trial, "certificate_bytes", "%zu", handshake->certificate_bytes);
        trial_report(trial, "signature_bytes", "%zu", handshake->signature_bytes);
    }
    if (handshake->compression) {
        trial_report(trial, "compression", "%u", handshake->compression);
        trial_report(trial, "uncompressed_certificate_bytes", "%zu",
                     handshake->uncompressed_certificate_bytes);
    }
    SSL_free(handshake->ssl);
    handshake->ssl = NULL;
}
