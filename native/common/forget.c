#include "common/forget.h"

#include "common/fields.h"

#include <stdio.h>
#include <string.h>

int serve_forgets(void (*forget)(uint16_t source_port))
{
    puts("ready");
    fflush(stdout);
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        struct fields command;
        int64_t port;
        if (!fields_parse(&command, line) || strcmp(command.verb, "forget") ||
            !fields_integer(&command, "source_port", 1, UINT16_MAX, &port)) {
            fputs("malformed command\n", stderr);
            return 1;
        }
        forget((uint16_t)port);
    }
    return 0;
}
