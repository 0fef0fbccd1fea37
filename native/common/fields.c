#include "common/fields.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool fields_parse(struct fields *fields, char *line)
{
    line[strcspn(line, "\n")] = '\0';
    fields->verb = strsep(&line, "\t");
    fields->count = 0;
    while (line) {
        char *value = strsep(&line, "\t");
        char *key = strsep(&value, "=");
        if (!value || fields->count == FIELDS_MAX)
            return false;
        fields->keys[fields->count] = key;
        fields->values[fields->count++] = value;
    }
    return *fields->verb != '\0';
}

void fields_read_argument(int argc, char **argv, bool (*take)(const struct fields *message))
{
    if (argc != 2)
        errx(2, "name one file of settings");
    FILE *file = fopen(argv[1], "re");
    if (!file)
        err(1, "cannot read %s", argv[1]);
    struct fields message;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0; line = NULL, size = 0) {
        errno = EINVAL;
        if (!fields_parse(&message, line) || !take(&message))
            err(1, "cannot load the settings in %s", argv[1]);
    }
    free(line);
    fclose(file);
}

const char *fields_text(const struct fields *fields, const char *key)
{
    for (size_t i = 0; i < fields->count; i++)
        if (strcmp(fields->keys[i], key) == 0)
            return fields->values[i];
    return NULL;
}

void fields_replace(struct fields *fields, const char *key, const char *value)
{
    for (size_t i = 0; i < fields->count; i++)
        if (strcmp(fields->keys[i], key) == 0)
            fields->values[i] = value;
}

bool fields_integer(const struct fields *fields, const char *key, int64_t min, int64_t max,
                    int64_t *value)
{
    const char *text = fields_text(fields, key);
    if (!text)
        return false;
    char *end;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno || end == text || *end || parsed < min || parsed > max)
        return false;
    *value = parsed;
    return true;
}

bool fields_probability(const struct fields *fields, const char *key, double *value)
{
    const char *text = fields_text(fields, key);
    if (!text)
        return false;
    char *end;
    double parsed = strtod(text, &end);
    if (end == text || *end || !(parsed >= 0 && parsed <= 1))
        return false;
    *value = parsed;
    return true;
}
