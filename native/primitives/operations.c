#include "primitives/operations.h"

#include <openssl/rand.h>
#include <openssl/rsa.h>
#include <stdio.h>
#include <string.h>

/* An option is NAME:VALUE, as for `openssl genpkey -pkeyopt`. */
static bool set_option(EVP_PKEY_CTX *context, const char *option)
{
    char name[64], value[64];
    return !option || (sscanf(option, "%63[^:]:%63s", name, value) == 2 &&
                       EVP_PKEY_CTX_ctrl_str(context, name, value) > 0);
}

static bool generate(const struct subject *subject, EVP_PKEY **key)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, subject->type, NULL);
    bool ok = context && EVP_PKEY_keygen_init(context) > 0 &&
              set_option(context, subject->option) && EVP_PKEY_keygen(context, key) > 0;
    EVP_PKEY_CTX_free(context);
    return ok;
}

bool subject_ensure_key(struct subject *subject)
{
    return subject->key || generate(subject, &subject->key);
}

static bool drop_ephemeral(struct subject *subject)
{
    EVP_PKEY_free(subject->ephemeral);
    subject->ephemeral = NULL;
    return true;
}

static bool keygen(struct subject *subject)
{
    return generate(subject, &subject->ephemeral);
}

static bool is_ecdh(const struct subject *subject)
{
    return strcmp(subject->type, "EC") == 0 || strcmp(subject->type, "x25519") == 0 ||
           strcmp(subject->type, "x448") == 0;
}

static bool derive(EVP_PKEY *own, EVP_PKEY *peer, unsigned char *secret, size_t *bytes)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, own, NULL);
    bool ok = context && EVP_PKEY_derive_init(context) > 0 &&
              EVP_PKEY_derive_set_peer(context, peer) > 0 &&
              EVP_PKEY_derive(context, secret, bytes) > 0;
    EVP_PKEY_CTX_free(context);
    return ok;
}

static bool prepare_encapsulate(struct subject *subject)
{
    return subject_ensure_key(subject) && drop_ephemeral(subject);
}

static bool encapsulate(struct subject *subject)
{
    subject->output_bytes = OUTPUT_MAX;
    subject->secret_bytes = SECRET_MAX;
    if (is_ecdh(subject))
        return keygen(subject) &&
               derive(subject->ephemeral, subject->key, subject->secret, &subject->secret_bytes);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, subject->key, NULL);
    /* The provider takes the lengths that it is given for the true ones, so ask for them. */
    bool ok = context && EVP_PKEY_encapsulate_init(context, NULL) > 0 &&
              EVP_PKEY_encapsulate(context, NULL, &subject->output_bytes, NULL,
                                   &subject->secret_bytes) > 0 &&
              subject->output_bytes <= OUTPUT_MAX && subject->secret_bytes <= SECRET_MAX &&
              EVP_PKEY_encapsulate(context, subject->output, &subject->output_bytes,
                                   subject->secret, &subject->secret_bytes) > 0;
    EVP_PKEY_CTX_free(context);
    return ok;
}

static bool prepare_decapsulate(struct subject *subject)
{
    return prepare_encapsulate(subject) && encapsulate(subject);
}

static bool decapsulate(struct subject *subject)
{
    subject->recovered_bytes = subject->secret_bytes;
    if (is_ecdh(subject))
        return derive(subject->key, subject->ephemeral, subject->recovered,
                      &subject->recovered_bytes);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, subject->key, NULL);
    bool ok = context && EVP_PKEY_decapsulate_init(context, NULL) > 0 &&
              EVP_PKEY_decapsulate(context, subject->recovered, &subject->recovered_bytes,
                                   subject->output, subject->output_bytes) > 0;
    EVP_PKEY_CTX_free(context);
    return ok;
}

static bool secrets_agree(struct subject *subject)
{
    return subject->recovered_bytes == subject->secret_bytes &&
           memcmp(subject->recovered, subject->secret, subject->secret_bytes) == 0;
}

/* TLS 1.3 signs with RSA in this way only. */
static bool use_pss(const struct subject *subject, EVP_PKEY_CTX *context)
{
    return strcmp(subject->type, "RSA") != 0 ||
           (EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) > 0 &&
            EVP_PKEY_CTX_set_rsa_pss_saltlen(context, RSA_PSS_SALTLEN_DIGEST) > 0);
}

/* A new message each time, because the time of rejection sampling depends on it. */
static bool prepare_sign(struct subject *subject)
{
    subject->output_bytes = 0;
    return subject_ensure_key(subject) && RAND_bytes(subject->message, MESSAGE_BYTES) > 0;
}

static bool sign(struct subject *subject)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_PKEY_CTX *inner;
    size_t bytes = OUTPUT_MAX;
    bool ok = context &&
              EVP_DigestSignInit_ex(context, &inner, subject->digest, NULL, NULL, subject->key,
                                    NULL) > 0 &&
              use_pss(subject, inner) &&
              EVP_DigestSign(context, subject->output, &bytes, subject->message, MESSAGE_BYTES) > 0;
    EVP_MD_CTX_free(context);
    subject->output_bytes = ok ? bytes : 0;
    return ok;
}

/* The last signature serves again: some take a thousand times longer to make than to verify. */
static bool prepare_verify(struct subject *subject)
{
    return subject->output_bytes || (prepare_sign(subject) && sign(subject));
}

static bool verify(struct subject *subject)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_PKEY_CTX *inner;
    bool ok = context &&
              EVP_DigestVerifyInit_ex(context, &inner, subject->digest, NULL, NULL, subject->key,
                                      NULL) > 0 &&
              use_pss(subject, inner) &&
              EVP_DigestVerify(context, subject->output, subject->output_bytes, subject->message,
                               MESSAGE_BYTES) == 1;
    EVP_MD_CTX_free(context);
    return ok;
}

const struct operation *operation_named(const char *name)
{
    static const struct operation operations[] = {
        {"keygen", drop_ephemeral, keygen, NULL},
        {"encapsulate", prepare_encapsulate, encapsulate, NULL},
        {"decapsulate", prepare_decapsulate, decapsulate, secrets_agree},
        {"sign", prepare_sign, sign, NULL},
        {"verify", prepare_verify, verify, NULL},
    };
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
        if (strcmp(operations[i].name, name) == 0)
            return &operations[i];
    return NULL;
}
