/* Write every byte that HQC makes from fixed random numbers, for two builds to compare. */
#include <oqs/oqs.h>
#include <stdio.h>
#include <string.h>

enum { ROUNDS = 4, MOST_BYTES = 16384 };

static void seeded_bytes(uint8_t *bytes, size_t count)
{
    static uint64_t state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        bytes[i] = state >> 56;
    }
}

static void exchange(const OQS_KEM *kem, int round)
{
    static uint8_t public_key[MOST_BYTES], secret_key[MOST_BYTES], ciphertext[MOST_BYTES];
    uint8_t sent[64], received[64];
    kem->keypair(public_key, secret_key);
    kem->encaps(ciphertext, sent, public_key);
    if (kem->decaps(received, ciphertext, secret_key) != OQS_SUCCESS || memcmp(sent, received, 64))
        exit(1);
    fwrite(secret_key, 1, kem->length_secret_key, stdout);
    fwrite(ciphertext, 1, kem->length_ciphertext, stdout);
    fwrite(sent, 1, 64, stdout);

    /* A peer may send anything, even bits beyond the last coefficient. */
    memset(public_key, 0xff, sizeof public_key);
    if (round > 0)
        seeded_bytes(public_key, kem->length_public_key);
    kem->encaps(ciphertext, sent, public_key);
    fwrite(ciphertext, 1, kem->length_ciphertext, stdout);
    putchar(kem->decaps(received, ciphertext, secret_key));
    fwrite(received, 1, 64, stdout);
}

#define FIELD_MULTIPLY(size) PQCLEAN_HQC##size##_CLEAN_gf_mul
uint16_t FIELD_MULTIPLY(128)(uint16_t, uint16_t), FIELD_MULTIPLY(192)(uint16_t, uint16_t),
    FIELD_MULTIPLY(256)(uint16_t, uint16_t);

int main(void)
{
    OQS_randombytes_custom_algorithm(seeded_bytes);
    const char *names[] = {"HQC-128", "HQC-192", "HQC-256"};
    for (int size = 0; size < 3; size++)
        for (int round = 0; round < ROUNDS; round++)
            exchange(OQS_KEM_new(names[size]), round);
    for (int a = 0; a < 256; a++)
        for (int b = 0; b < 256; b++)
            printf("%c%c%c", FIELD_MULTIPLY(128)(a, b), FIELD_MULTIPLY(192)(a, b),
                   FIELD_MULTIPLY(256)(a, b));
}
