#include "tls/handshake.h"

#include <openssl/err.h>

enum { HEADER_BYTES = 4, SCHEME_BYTES = 2, LENGTH_BYTES = 2 };

/* OpenSSL calls this just before it flushes. A mark after the write could include the server's
 * work, whenever the server takes over this core on waking. */
static void sent(struct handshake *handshake, const uint8_t *message, size_t length)
{
    if (message[0] == SSL3_MT_CLIENT_HELLO) {
        if (handshake->client_hellos++ == 0)
            trial_mark(handshake->trial, MARK_HELLO);
        handshake->hello_bytes = length;
        hello_key_share(message, length, &handshake->offered);
    } else if (message[0] == SSL3_MT_CERTIFICATE_VERIFY) {
        handshake->client_signed = true;
    } else if (message[0] == SSL3_MT_FINISHED) {
        trial_mark(handshake->trial, MARK_TLS);
    }
}

static void received(struct handshake *handshake, const uint8_t *message, size_t length)
{
    const size_t before_signature = HEADER_BYTES + SCHEME_BYTES + LENGTH_BYTES;
    if (message[0] == SSL3_MT_SERVER_HELLO) {
        hello_key_share(message, length, &handshake->chosen);
    } else if (message[0] == SSL3_MT_CERTIFICATE) {
        handshake->certificate_bytes = length;
    } else if (message[0] == SSL3_MT_CERTIFICATE_VERIFY && length >= before_signature) {
        handshake->signature = (unsigned)message[HEADER_BYTES] << 8 | message[HEADER_BYTES + 1];
        handshake->signature_bytes = length - before_signature;
    }
}

static void observe(int writing, int version, int type, const void *message, size_t length,
                    SSL *ssl, void *handshake)
{
    (void)version, (void)ssl;
    if (type == SSL3_RT_HANDSHAKE && length >= HEADER_BYTES)
        (writing ? sent : received)(handshake, message, length);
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
    if (handshake->chosen.group) {
        trial_report(trial, "group", "%u", handshake->chosen.group);
        trial_report(trial, "hello_retry", "%s", handshake->client_hellos > 1 ? "true" : "false");
        trial_report(trial, "hello_bytes", "%zu", handshake->hello_bytes);
        trial_report(trial, "key_share_bytes", "%zu", handshake->offered.bytes);
        trial_report(trial, "server_key_share_bytes", "%zu", handshake->chosen.bytes);
        trial_report(trial, "resumed", "%d", SSL_session_reused(handshake->ssl));
        trial_report(trial, "client_signed", "%d", handshake->client_signed);
    }
    if (handshake->signature) {
        trial_report(trial, "signature", "%u", handshake->signature);
        trial_report(trial, "certificate_bytes", "%zu", handshake->certificate_bytes);
        trial_report(trial, "signature_bytes", "%zu", handshake->signature_bytes);
    }
    SSL_free(handshake->ssl);
    handshake->ssl = NULL;
}
