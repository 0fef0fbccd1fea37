/* The calls of OpenSSL 3 that native/tls makes, in BoringSSL's terms. The compiler includes this
 * before every file, so that one client serves both libraries. */
#pragma once

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <string.h>

bool boringssl_set_groups(SSL_CTX *context, const char *groups);
void boringssl_keep_sessions(SSL_CTX *context);
SSL *boringssl_new(SSL_CTX *context);
SSL_SESSION *boringssl_last_session(const SSL *ssl);
bool boringssl_transferred(int result, size_t *bytes);
int boringssl_get_error(const SSL *ssl, int result);

#ifndef PQSHAKE_WITH_BORINGSSL_NAMES
#define SSL_CTX_set1_groups_list boringssl_set_groups
#undef SSL_CTX_set_session_cache_mode
#define SSL_CTX_set_session_cache_mode(context, mode) boringssl_keep_sessions(context)
#define SSL_new boringssl_new
#undef SSL_get0_session
#define SSL_get0_session boringssl_last_session
#define SSL_get_error boringssl_get_error
#define SSL_connect(ssl) (boringssl_transferred(SSL_connect(ssl), &(size_t){0}) ? 1 : 0)
#define SSL_read_ex(ssl, data, size, got) boringssl_transferred(SSL_read(ssl, data, (int)size), got)
#define SSL_write_ex(ssl, data, size, sent)                                                        \
    boringssl_transferred(SSL_write(ssl, data, (int)size), sent)
#endif

#define ERR_SYSTEM_ERROR(code) (ERR_GET_LIB(code) == ERR_LIB_SYS)
#define RAND_priv_bytes RAND_bytes
#define SSL_CTX_load_verify_file(context, path) SSL_CTX_load_verify_locations(context, path, NULL)
#define X509_VERIFY_PARAM_set1_host(checks, host, zero)                                            \
    X509_VERIFY_PARAM_set1_host(checks, host, strlen(host))
/* BoringSSL does not retire a session that has been used. */
#define SSL_SESSION_dup SSL_SESSION_dup_ref
#define SSL_SESSION_has_ticket(session) ((session) && SSL_SESSION_has_ticket(session))
/* No error has this reason: boringssl_get_error reports the end of the stream itself. */
#define SSL_R_UNEXPECTED_EOF_WHILE_READING (-1)

/* What this client lacks. model/stacks.py refuses the arms that would need it. */
#define SSL_CTX_set_ciphersuites(context, names) 0
#define SSL_OP_NO_RX_CERTIFICATE_COMPRESSION 0
#define SSL_CTX_set1_cert_comp_preference(context, algorithms, count) ((void)(algorithms), 0)
#define SSL_write_early_data(ssl, data, size, sent) ((void)(sent), 1)
#define SSL_get_early_data_status(ssl) 0
#define SSL_EARLY_DATA_ACCEPTED 1
