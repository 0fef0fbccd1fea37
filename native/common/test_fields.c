#include "common/check.h"
#include "common/fields.h"

#include <string.h>

static void a_message_splits_into_verb_and_fields(void)
{
    char line[] = "open\tport=443\tpath=/a b=c\tempty=\n";
    struct fields fields;
    CHECK(fields_parse(&fields, line));
    CHECK(strcmp(fields.verb, "open") == 0);
    CHECK(strcmp(fields_text(&fields, "path"), "/a b=c") == 0);
    CHECK(strcmp(fields_text(&fields, "empty"), "") == 0);
    CHECK(fields_text(&fields, "absent") == NULL);
}

static void a_line_that_is_no_message_is_refused(void)
{
    struct fields fields;
    char empty[] = "\n", bare[] = "open\tport", crowded[256] = "open";
    for (int i = 0; i <= FIELDS_MAX; i++)
        strcat(crowded, "\ta=1");
    CHECK(!fields_parse(&fields, empty));
    CHECK(!fields_parse(&fields, bare));
    CHECK(!fields_parse(&fields, crowded));
}

static void numbers_must_be_whole_and_in_range(void)
{
    char line[] = "x\ta=7\tb=7x\tc=99999999999999999999\td=\tp=0.25\tq=1.5\tr=nan";
    struct fields fields;
    int64_t number = 0;
    double chance = 0;
    CHECK(fields_parse(&fields, line));
    CHECK(fields_integer(&fields, "a", 0, 7, &number) && number == 7);
    CHECK(!fields_integer(&fields, "a", 0, 6, &number));
    CHECK(!fields_integer(&fields, "b", 0, 9, &number));
    CHECK(!fields_integer(&fields, "c", 0, INT64_MAX, &number));
    CHECK(!fields_integer(&fields, "d", 0, 9, &number));
    CHECK(fields_probability(&fields, "p", &chance) && chance == 0.25);
    CHECK(!fields_probability(&fields, "q", &chance));
    CHECK(!fields_probability(&fields, "r", &chance));
}

int main(void)
{
    RUN(a_message_splits_into_verb_and_fields);
    RUN(a_line_that_is_no_message_is_refused);
    RUN(numbers_must_be_whole_and_in_range);
    return 0;
}
