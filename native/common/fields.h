/* Control messages: one line each, a verb and then key=value fields, separated by tabs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FIELDS_MAX 32

struct fields {
    const char *verb;
    size_t count;
    const char *keys[FIELDS_MAX];
    const char *values[FIELDS_MAX];
};

/* Splits `line` in place; it must outlive `fields`. False if it is no message. */
bool fields_parse(struct fields *fields, char *line);

/* Hands `take` each message of the file that is a program's only argument. Their texts are kept for
 * good. If that fails, or `take` does and sets errno, the program ends with a message. */
void fields_read_argument(int argc, char **argv, bool (*take)(const struct fields *message));

/* NULL if the key is absent. */
const char *fields_text(const struct fields *fields, const char *key);

/* Gives a key that is there another value. */
void fields_replace(struct fields *fields, const char *key, const char *value);

/* False if the key is absent, or its value is no whole number from `min` to `max`. */
bool fields_integer(const struct fields *fields, const char *key, int64_t min, int64_t max,
                    int64_t *value);

/* False if the key is absent, or its value is no number from 0 to 1. */
bool fields_probability(const struct fields *fields, const char *key, double *value);
