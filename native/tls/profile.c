#include "tls/profile.h"

#include "tls/browser.h"
#include "tls/status.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

static struct profile *profiles;
static const SSL_METHOD *transport;

bool openssl_errors(char *text, size_t size)
{
    size_t used = 0;
    text[0] = '\0';
    for (unsigned long code; (code = ERR_get_error());) {
        const char *reason = ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code))
                                                    : ERR_reason_error_string(code);
        if (reason && used < size && !strstr(text, reason))
            used += (size_t)snprintf(text + used, size - used, "%s%s", used ? "; " : "", reason);
    }
    return used > 0;
}

static void log_secret(const SSL *ssl, const char *line)
{
    const struct profile *profile = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    /* One write, because other threads and processes append too. */
    struct iovec parts[] = {{(void *)line, strlen(line)}, {"\n", 1}};
    if (writev(profile->keylog, parts, 2) < 0) {
        perror("cannot write the key log");
        _Exit(1);
    }
}

static bool verify_server(SSL_CTX *context, const char *trust, const struct profile *profile)
{
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(context);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    /* A user's chain may come without its root; then its last certificate is what is trusted. */
    return SSL_CTX_load_verify_file(context, trust) &&
           X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN) &&
           (profile->host_is_address ? X509_VERIFY_PARAM_set1_ip_asc(checks, profile->host)
                                     : X509_VERIFY_PARAM_set1_host(checks, profile->host, 0));
}

static bool identify_client(SSL_CTX *context, const char *certificate, const char *key)
{
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    return !certificate || (key && SSL_CTX_use_certificate_chain_file(context, certificate) &&
                            SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM));
}

static bool load_session(struct profile *profile, const char *path)
{
    if (!path)
        return true;
    BIO *file = BIO_new_file(path, "r");
    profile->session = file ? PEM_read_bio_SSL_SESSION(file, NULL, NULL, NULL) : NULL;
    BIO_free(file);
    return profile->session != NULL;
}

/* `algorithm` is its number in RFC 8879. */
static bool accept_compression(SSL_CTX *context, int algorithm)
{
    SSL_CTX_clear_options(context, SSL_OP_NO_RX_CERTIFICATE_COMPRESSION);
    return SSL_CTX_set1_cert_comp_preference(context, &algorithm, 1);
}

/* Returns what OpenSSL refused, or NULL. */
static const char *configure_deployed(struct profile *profile, const struct fields *line)
{
    SSL_CTX *context = profile->context;
    const char *logs = fields_text(line, "logs"), *slowdown = fields_text(line, "slowdown");
    int64_t compression, hello_bytes, key_bytes;
    profile->early_data = fields_text(line, "early_data");
    profile->slowdown = slowdown ? strtod(slowdown, NULL) : 1;
    fields_integer(line, "initial_rtt_ms", 1, UINT16_MAX, &profile->initial_rtt_ms);
    if (logs && !status_demand_timestamps(context, logs))
        return "the keys of the logs";
    if (fields_text(line, "ocsp") && !status_demand_ocsp(context))
        return "OCSP";
    if (fields_integer(line, "compression", 1, UINT16_MAX, &compression) &&
        !accept_compression(context, (int)compression))
        return "the compression library";
    if (fields_text(line, "second_share") &&
        !browser_offer_two_shares(context, fields_text(line, "groups")))
        return "two key shares";
    if (fields_integer(line, "hello_bytes", 1, UINT16_MAX, &hello_bytes) &&
        fields_integer(line, "key_share_bytes", 1, UINT16_MAX, &key_bytes) &&
        !browser_fill_hello(profile, (size_t)hello_bytes, (size_t)key_bytes))
        return "a ClientHello of that size";
    return NULL;
}

/* Returns what OpenSSL refused, or NULL. */
static const char *configure(struct profile *profile, const struct fields *line)
{
    SSL_CTX *context = profile->context;
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION))
        return "TLS 1.3";
    SSL_CTX_set_app_data(context, profile);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET); /* only TLS 1.2's extension */
    if (profile->keylog >= 0)
        SSL_CTX_set_keylog_callback(context, log_secret);

    if (!SSL_CTX_set1_groups_list(context, fields_text(line, "groups")))
        return "the group";
    if (!SSL_CTX_set1_sigalgs_list(context, fields_text(line, "signatures")))
        return "the signature";
    const char *ciphers = fields_text(line, "ciphers");
    if (ciphers && !SSL_CTX_set_ciphersuites(context, ciphers))
        return "the cipher suite";
    if ((profile->http2 = fields_text(line, "http2")) &&
        SSL_CTX_set_alpn_protos(context, (const unsigned char *)"\2h2", 3) != 0)
        return "HTTP/2";
    if (!verify_server(context, fields_text(line, "trust"), profile))
        return "the trusted certificate";
    if (!identify_client(context, fields_text(line, "certificate"), fields_text(line, "key")))
        return "its certificate";
    if (!load_session(profile, fields_text(line, "session")))
        return "the session";
    return configure_deployed(profile, line);
}

static bool is_profile(const struct fields *line)
{
    static const char *const required[] = {"name", "groups", "signatures", "host", "trust"};
    for (size_t i = 0; i < sizeof required / sizeof *required; i++)
        if (!fields_text(line, required[i]))
            return false;
    return true;
}

/* All profiles of a run name the same key log, and a descriptor each could use them up. */
static int open_keylog(const char *path)
{
    static int fd = -1;
    if (fd < 0)
        fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    return fd;
}

static bool add_profile(const struct fields *line)
{
    if (!is_profile(line))
        return false;
    const char *keylog = fields_text(line, "keylog");
    int keylog_fd = keylog ? open_keylog(keylog) : -1;
    struct profile *profile = keylog && keylog_fd < 0 ? NULL : malloc(sizeof *profile);
    if (!profile)
        return false;
    *profile = (struct profile){.name = fields_text(line, "name"),
                                .host = fields_text(line, "host"),
                                .context = SSL_CTX_new(transport),
                                .keylog = keylog_fd,
                                .next = profiles};
    profiles = profile;
    bool is_ipv6 = strchr(profile->host, ':');
    profile->host_is_address = is_ipv6 || inet_pton(AF_INET, profile->host, &(struct in_addr){0});
    snprintf(profile->authority, sizeof profile->authority, is_ipv6 ? "[%s]" : "%s", profile->host);

    const char *refused = configure(profile, line);
    char reason[200];
    openssl_errors(reason, sizeof reason);
    if (refused) {
        if (!*profile->error)
            snprintf(profile->error, sizeof profile->error, "the client cannot use %s: %s", refused,
                     reason);
        SSL_CTX_free(profile->context);
        profile->context = NULL;
    }
    return true;
}

int serve_profiles(int argc, char **argv, const SSL_METHOD *method, void (*run)(struct trial *))
{
    transport = method;
    fields_read_argument(argc, argv, add_profile);
    return serve_trials(&(struct client){.prepare_thread = profile_prepare_thread, .run = run});
}

const struct profile *profile_of(struct trial *trial)
{
    const char *name = fields_text(&trial->request, "profile");
    const struct profile *profile = name ? profiles : NULL;
    while (profile && strcmp(profile->name, name) != 0)
        profile = profile->next;
    if (profile && profile->context)
        return profile;
    trial_start(trial);
    if (profile)
        trial_stop(trial, STATUS_FAILED, "%s", profile->error);
    else
        trial_stop(trial, STATUS_FAULT, "the trial names no known profile");
    return NULL;
}

void profile_prepare_thread(void)
{
    unsigned char byte;
    RAND_bytes(&byte, 1);
    RAND_priv_bytes(&byte, 1);
    ERR_clear_error();
}
