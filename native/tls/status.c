/* OpenSSL's own check of timestamps knows only ECDSA and RSA, so this follows RFC 6962 itself. */
#include "tls/status.h"

#include "common/reader.h"

#include <openssl/ocsp.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <string.h>

enum { MOST_LOGS = 16, TIME_BYTES = 8, CLOCK_SKEW_S = 300 };

struct logs {
    size_t count;
    EVP_PKEY *keys[MOST_LOGS];
    uint8_t ids[MOST_LOGS][SHA256_DIGEST_LENGTH];
};

/* What a log signs, up to the certificate. Its extensions follow that; ours have none. */
struct entry {
    uint8_t version, signature_type, time[TIME_BYTES], entry_type[2];
    uint8_t issuer_key_hash[SHA256_DIGEST_LENGTH], length[3];
    uint8_t rest[];
};

static bool hash_key(const X509 *certificate, uint8_t hash[SHA256_DIGEST_LENGTH])
{
    unsigned char *key = NULL;
    int length = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &key);
    bool ok = length > 0 && SHA256(key, (size_t)length, hash);
    OPENSSL_free(key);
    return ok;
}

/* `leaf` is without its timestamps. */
static struct entry *new_entry(X509 *leaf, const X509 *issuer, size_t *bytes)
{
    unsigned char *fields = NULL;
    int length = i2d_re_X509_tbs(leaf, &fields);
    *bytes = sizeof(struct entry) + (size_t)length + 2;
    struct entry *entry = length > 0 ? calloc(1, *bytes) : NULL;
    if (entry && hash_key(issuer, entry->issuer_key_hash)) {
        entry->entry_type[1] = 1; /* a precertificate */
        for (int i = 0; i < 3; i++)
            entry->length[i] = (uint8_t)(length >> 8 * (2 - i));
        memcpy(entry->rest, fields, (size_t)length);
    }
    OPENSSL_free(fields);
    return entry;
}

/* RSA's and ECDSA's code points name a hash. The other schemes hash for themselves. */
static const char *digest_of(unsigned scheme)
{
    return scheme == 0x0401 || scheme == 0x0403 ? "SHA256"
           : scheme == 0x0503                   ? "SHA384"
           : scheme == 0x0603                   ? "SHA512"
                                                : NULL;
}

static bool is_signed_by(const struct logs *logs, size_t log, struct reader timestamp,
                         struct entry *entry, size_t entry_bytes)
{
    take(&timestamp, 1); /* version */
    struct reader id = take(&timestamp, SHA256_DIGEST_LENGTH), time = take(&timestamp, TIME_BYTES);
    take_vector(&timestamp, 2); /* extensions */
    const char *digest = digest_of(take_number(&timestamp, 2));
    struct reader signature = take_vector(&timestamp, 2);
    if (signature.broken || memcmp(id.at, logs->ids[log], id.left) != 0)
        return false;
    memcpy(entry->time, time.at, TIME_BYTES);
    EVP_MD_CTX *check = EVP_MD_CTX_new();
    bool ok =
        check &&
        EVP_DigestVerifyInit_ex(check, NULL, digest, NULL, NULL, logs->keys[log], NULL) == 1 &&
        EVP_DigestVerify(check, signature.at, signature.left, (uint8_t *)entry, entry_bytes) == 1;
    EVP_MD_CTX_free(check);
    return ok;
}

/* The timestamps are in the order of their logs. */
static bool has_timestamps(const struct logs *logs, X509 *leaf, const X509 *issuer)
{
    int place = X509_get_ext_by_NID(leaf, NID_ct_precert_scts, -1);
    X509_EXTENSION *extension = issuer ? X509_delete_ext(leaf, place) : NULL;
    if (!extension)
        return false;
    size_t entry_bytes, verified = 0;
    struct entry *entry = new_entry(leaf, issuer, &entry_bytes);
    ASN1_OCTET_STRING *value =
        ASN1_item_unpack(X509_EXTENSION_get_data(extension), ASN1_ITEM_rptr(ASN1_OCTET_STRING));
    if (entry && value) {
        struct reader whole = {.at = ASN1_STRING_get0_data(value),
                               .left = (size_t)ASN1_STRING_length(value)};
        struct reader list = take_vector(&whole, 2);
        while (verified < logs->count &&
               is_signed_by(logs, verified, take_vector(&list, 2), entry, entry_bytes))
            verified++;
    }
    bool restored = X509_add_ext(leaf, extension, place);
    ASN1_OCTET_STRING_free(value);
    X509_EXTENSION_free(extension);
    free(entry);
    return restored && verified == logs->count;
}

static int verify_with_timestamps(X509_STORE_CTX *check, void *logs)
{
    if (X509_verify_cert(check) != 1)
        return 0;
    STACK_OF(X509) *chain = X509_STORE_CTX_get0_chain(check);
    if (has_timestamps(logs, sk_X509_value(chain, 0), sk_X509_value(chain, 1)))
        return 1;
    X509_STORE_CTX_set_error(check, X509_V_ERR_NO_VALID_SCTS);
    return 0;
}

bool status_demand_timestamps(SSL_CTX *context, const char *logs_path)
{
    struct logs *logs = calloc(1, sizeof *logs); /* lasts as long as the process */
    BIO *file = BIO_new_file(logs_path, "r");
    bool ok = logs && file;
    for (X509 *log; ok && (log = PEM_read_bio_X509(file, NULL, NULL, NULL)); X509_free(log))
        ok = logs->count < MOST_LOGS && hash_key(log, logs->ids[logs->count]) &&
             (logs->keys[logs->count++] = X509_get_pubkey(log));
    BIO_free(file);
    SSL_CTX_set_cert_verify_callback(context, verify_with_timestamps, logs);
    return ok && logs->count > 0;
}

static bool says_good(OCSP_BASICRESP *response, STACK_OF(X509) *chain)
{
    OCSP_CERTID *leaf = OCSP_cert_to_id(NULL, sk_X509_value(chain, 0), sk_X509_value(chain, 1));
    ASN1_GENERALIZEDTIME *from, *until;
    int status;
    /* The chain is verified already, so only the response's own signature is left. */
    bool good = leaf &&
                OCSP_basic_verify(response, chain, NULL, OCSP_NOVERIFY | OCSP_NOINTERN) == 1 &&
                OCSP_resp_find_status(response, leaf, &status, NULL, NULL, &from, &until) &&
                status == V_OCSP_CERTSTATUS_GOOD &&
                OCSP_check_validity(from, until, CLOCK_SKEW_S, -1);
    OCSP_CERTID_free(leaf);
    return good;
}

static int check_ocsp(SSL *ssl, void *unused)
{
    (void)unused;
    if (SSL_session_reused(ssl))
        return 1;
    const unsigned char *data;
    long length = SSL_get_tlsext_status_ocsp_resp(ssl, &data);
    OCSP_RESPONSE *whole = length > 0 ? d2i_OCSP_RESPONSE(NULL, &data, length) : NULL;
    OCSP_BASICRESP *response = whole ? OCSP_response_get1_basic(whole) : NULL;
    STACK_OF(X509) *chain = SSL_get0_verified_chain(ssl);
    bool good = response && sk_X509_num(chain) > 1 && says_good(response, chain);
    OCSP_BASICRESP_free(response);
    OCSP_RESPONSE_free(whole);
    return good;
}

bool status_demand_ocsp(SSL_CTX *context)
{
    return SSL_CTX_set_tlsext_status_type(context, TLSEXT_STATUSTYPE_ocsp) &&
           SSL_CTX_set_tlsext_status_cb(context, check_ocsp);
}
