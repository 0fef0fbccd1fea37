#include "quic/library.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* MsQuic's own figures, which its public header does not have. */
#define FIRST_PACKET_MTU 1288
#define DISCONNECT_MAX_MS 600000

const QUIC_API_TABLE *quic;

static uint8_t protocol_name[] = "pqshake";
static const QUIC_BUFFER protocol = {sizeof protocol_name - 1, protocol_name};

static void require(QUIC_STATUS status, const char *step)
{
    if (QUIC_SUCCEEDED(status))
        return;
    fprintf(stderr, "MsQuic cannot %s: %s\n", step, strerror((int)status));
    _exit(1);
}

/* Set globally, because a server has no configuration until the ClientHello is complete. */
static void remove_limits(const struct fields *line)
{
    int64_t timeout_s;
    if (!fields_integer(line, "timeout_s", 1, UINT32_MAX / 1000, &timeout_s))
        require(QUIC_STATUS_INVALID_PARAMETER, "take timeout_s");
    uint32_t patience_ms = (uint32_t)timeout_s * 1000;
    QUIC_SETTINGS settings = {
        .HandshakeIdleTimeoutMs = patience_ms,
        .IdleTimeoutMs = patience_ms,
        .DisconnectTimeoutMs = patience_ms < DISCONNECT_MAX_MS ? patience_ms : DISCONNECT_MAX_MS,
        .MaxWorkerQueueDelayUs = UINT32_MAX,
    };
    settings.IsSet.HandshakeIdleTimeoutMs = settings.IsSet.IdleTimeoutMs = true;
    settings.IsSet.DisconnectTimeoutMs = settings.IsSet.MaxWorkerQueueDelayUs = true;
    require(quic->SetParam(NULL, QUIC_PARAM_GLOBAL_SETTINGS, sizeof settings, &settings),
            "take its timeouts");
    /* Or many waiting handshakes would make the server cost the next one a Retry. */
    uint16_t all = UINT16_MAX;
    require(quic->SetParam(NULL, QUIC_PARAM_GLOBAL_RETRY_MEMORY_PERCENT, sizeof all, &all),
            "take its limit of memory");
}

static QUIC_STATUS load_credentials(struct endpoint *endpoint, const struct fields *line,
                                    bool is_client)
{
    const char *trust = fields_text(line, "trust");
    QUIC_CERTIFICATE_FILE files = {.CertificateFile = fields_text(line, "certificate"),
                                   .PrivateKeyFile = fields_text(line, "key")};
    QUIC_CREDENTIAL_CONFIG config = {0};
    if (files.CertificateFile) {
        config.Type = QUIC_CREDENTIAL_TYPE_CERTIFICATE_FILE;
        config.CertificateFile = &files;
    }
    if (trust) {
        if (!(endpoint->trust = X509_STORE_new()) || !X509_STORE_load_file(endpoint->trust, trust))
            return QUIC_STATUS_TLS_ERROR;
        /* `endpoint_verify` takes the place of MsQuic's check, which ignores the host name. */
        config.Flags =
            QUIC_CREDENTIAL_FLAG_NO_CERTIFICATE_VALIDATION |
            QUIC_CREDENTIAL_FLAG_INDICATE_CERTIFICATE_RECEIVED |
            (is_client ? QUIC_CREDENTIAL_FLAG_CLIENT
                       : QUIC_CREDENTIAL_FLAG_REQUIRE_CLIENT_AUTHENTICATION);
    }
    return quic->ConfigurationLoadCredential(endpoint->configuration, &config);
}

/* From a file, so that each server takes the tickets of the others. */
static QUIC_STATUS load_ticket_key(struct endpoint *endpoint, const char *path)
{
    if (!path)
        return QUIC_STATUS_SUCCESS;
    QUIC_TICKET_KEY_CONFIG key = {.MaterialLength = sizeof key.Material};
    FILE *file = fopen(path, "rbe");
    bool read = file && fread(key.Material, sizeof key.Material, 1, file) == 1;
    if (file)
        fclose(file);
    return read ? quic->SetParam(endpoint->configuration, QUIC_PARAM_CONFIGURATION_TICKET_KEYS,
                                 sizeof key, &key)
                : QUIC_STATUS_NOT_FOUND;
}

static QUIC_STATUS open_configuration(struct endpoint *endpoint, const struct fields *line,
                                      bool is_client)
{
    /* Without send buffering, responses are sent from where they lie, and not copied. */
    QUIC_SETTINGS settings = {.PeerBidiStreamCount = is_client ? 0 : 1};
    if (fields_text(line, "ticket_key")) {
        bool early_data = fields_text(line, "early_data");
        settings.ServerResumptionLevel =
            early_data ? QUIC_SERVER_RESUME_AND_ZERORTT : QUIC_SERVER_RESUME_ONLY;
        settings.IsSet.ServerResumptionLevel = true;
    }
    settings.IsSet.PeerBidiStreamCount = settings.IsSet.SendBufferingEnabled = true;
    return quic->ConfigurationOpen(endpoint->registration, &protocol, 1, &settings, sizeof settings,
                                   NULL, &endpoint->configuration);
}

bool endpoint_open(struct endpoint *endpoint, const struct fields *line)
{
    bool is_client = strcmp(line->verb, "profile") == 0;
    require(MsQuicOpen2(&quic), "start");
    remove_limits(line);
    require(quic->RegistrationOpen(NULL, &endpoint->registration), "register");
    require(open_configuration(endpoint, line, is_client), "be configured");
    if (QUIC_FAILED(load_credentials(endpoint, line, is_client)))
        return false;
    require(load_ticket_key(endpoint, fields_text(line, "ticket_key")), "load the ticket key");
    return true;
}

void endpoint_listen(const struct endpoint *endpoint, const char *address,
                     QUIC_LISTENER_CALLBACK_HANDLER accept)
{
    HQUIC listener;
    QUIC_ADDR where = {0};
    if (!QuicAddr4FromString(address, &where))
        require(QUIC_STATUS_INVALID_PARAMETER, "read its address");
    require(quic->ListenerOpen(endpoint->registration, accept, NULL, &listener), "listen");
    require(quic->ListenerStart(listener, &protocol, 1, &where), "listen");
}

static bool expect_host(X509_VERIFY_PARAM *checks, const char *host)
{
    bool is_address = host && (strchr(host, ':') || inet_pton(AF_INET, host, &(struct in_addr){0}));
    return is_address ? X509_VERIFY_PARAM_set1_ip_asc(checks, host)
                      : X509_VERIFY_PARAM_set1_host(checks, host, 0);
}

const char *endpoint_verify(const struct endpoint *endpoint, const QUIC_CONNECTION_EVENT *event,
                            const char *host)
{
    X509 *leaf = event->PEER_CERTIFICATE_RECEIVED.Certificate;
    X509_STORE_CTX *received = event->PEER_CERTIFICATE_RECEIVED.Chain;
    if (!leaf || !received)
        return "there is none";
    X509_STORE_CTX *check = X509_STORE_CTX_new();
    int verdict = X509_V_ERR_OUT_OF_MEM;
    if (check &&
        X509_STORE_CTX_init(check, endpoint->trust, leaf,
                            X509_STORE_CTX_get0_untrusted(received)) &&
        X509_STORE_CTX_set_default(check, host ? "ssl_server" : "ssl_client") &&
        expect_host(X509_STORE_CTX_get0_param(check), host)) {
        /* A user's chain may come without its root. */
        X509_STORE_CTX_set_flags(check, X509_V_FLAG_PARTIAL_CHAIN);
        verdict = X509_verify_cert(check) == 1 ? X509_V_OK : X509_STORE_CTX_get_error(check);
    }
    X509_STORE_CTX_free(check);
    return verdict == X509_V_OK ? NULL : X509_verify_cert_error_string(verdict);
}

QUIC_STATUS limit_packets(HQUIC connection, uint16_t mtu)
{
    uint16_t limit = mtu < FIRST_PACKET_MTU ? mtu : FIRST_PACKET_MTU;
    QUIC_SETTINGS settings = {.MinimumMtu = limit, .MaximumMtu = limit};
    settings.IsSet.MinimumMtu = settings.IsSet.MaximumMtu = true;
    return quic->SetParam(connection, QUIC_PARAM_CONN_SETTINGS, sizeof settings, &settings);
}
