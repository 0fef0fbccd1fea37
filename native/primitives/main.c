/* Times public-key operations in this process. Each line of input gets one line in answer:
 *
 *   time      name= type= [option=] [digest=] operation= repeats= [cpu=1]  ->  done  ns=1,2,...
 *   describe  name= type= [option=]   ->  done  security_bits= [oid= public_key_bytes= ...]
 *
 * or `failed error=`. An algorithm, known by `name`, keeps its key pair from line to line.
 * `drivers/primitives.py` is the other end.
 */
#include "common/memory.h"
#include "common/trial.h"
#include "primitives/operations.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/x509.h>
#include <stdio.h>
#include <string.h>

#define REPEATS_MAX 1000

struct entry {
    char *name;
    struct subject subject;
    struct entry *next;
};

static struct entry *entries;

static char *copy_field(const struct fields *request, const char *key)
{
    const char *text = fields_text(request, key);
    return text ? or_exit(strdup(text)) : NULL;
}

static struct subject *subject_of(const struct fields *request)
{
    const char *name = fields_text(request, "name");
    if (!name || !fields_text(request, "type"))
        return NULL;
    for (struct entry *entry = entries; entry; entry = entry->next)
        if (strcmp(entry->name, name) == 0)
            return &entry->subject;

    struct entry *entry = or_exit(calloc(1, sizeof *entry));
    entry->name = copy_field(request, "name");
    entry->subject.type = copy_field(request, "type");
    entry->subject.option = copy_field(request, "option");
    entry->subject.digest = copy_field(request, "digest");
    entry->next = entries;
    entries = entry;
    return &entry->subject;
}

static void answer_failure(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    printf("failed\terror=%s\n", reason ? reason : "the result is wrong");
}

static void time_operation(struct subject *subject, const struct operation *operation, int repeats,
                           clockid_t clock)
{
    int64_t times_ns[REPEATS_MAX];
    for (int i = 0; i < repeats; i++) {
        bool ok = operation->prepare(subject);
        int64_t start_ns = clock_ns(clock);
        ok = ok && operation->run(subject);
        times_ns[i] = clock_ns(clock) - start_ns;
        if (!ok || (operation->check && !operation->check(subject))) {
            answer_failure();
            return;
        }
    }
    for (int i = 0; i < repeats; i++)
        printf("%s%" PRId64, i ? "," : "done\tns=", times_ns[i]);
    putchar('\n');
}

/* What a certificate would hold. The keys of some groups cannot be put in one. */
static void describe_public_key(EVP_PKEY *key)
{
    X509_PUBKEY *info = NULL;
    ASN1_OBJECT *type;
    const unsigned char *bits;
    int bytes;
    char oid[128];
    if (X509_PUBKEY_set(&info, key) && X509_PUBKEY_get0_param(&type, &bits, &bytes, NULL, info) &&
        OBJ_obj2txt(oid, sizeof oid, type, 1) > 0)
        printf("\toid=%s\tpublic_key_bytes=%d\tsignature_bytes=%d", oid, bytes,
               EVP_PKEY_get_size(key));
    X509_PUBKEY_free(info);
}

static void describe(struct subject *subject)
{
    if (!subject_ensure_key(subject)) {
        answer_failure();
        return;
    }
    printf("done\tsecurity_bits=%d", EVP_PKEY_get_security_bits(subject->key));
    describe_public_key(subject->key);
    putchar('\n');
}

static bool serve(char *line)
{
    struct fields request;
    struct subject *subject = fields_parse(&request, line) ? subject_of(&request) : NULL;
    if (!subject)
        return false;
    if (strcmp(request.verb, "describe") == 0) {
        describe(subject);
        return true;
    }
    const char *name = fields_text(&request, "operation");
    const struct operation *operation = name ? operation_named(name) : NULL;
    int64_t repeats;
    if (!operation || !fields_integer(&request, "repeats", 1, REPEATS_MAX, &repeats))
        return false;
    clockid_t clock = fields_text(&request, "cpu") ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
    time_operation(subject, operation, (int)repeats, clock);
    return true;
}

/* In a thread, for its stack: some signature schemes keep megabytes there. */
static void *serve_all(void *ok)
{
    char line[512];
    while (fgets(line, sizeof line, stdin) && (*(bool *)ok = serve(line))) {
        fflush(stdout);
        ERR_clear_error();
    }
    return NULL;
}

int main(void)
{
    bool ok = true;
    pthread_t thread;
    if (!start_thread(&thread, serve_all, &ok) || pthread_join(thread, NULL))
        errx(1, "cannot start a thread");
    if (!ok)
        fputs("malformed request\n", stderr);
    return !ok;
}
