/* What the C tests share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                         \
    do {                                                                         \
        if (!(condition)) {                                                      \
            fprintf(stderr, "%s:%d: false: %s\n", __FILE__, __LINE__, #condition); \
            exit(1);                                                             \
        }                                                                        \
    } while (0)

#define RUN(test)                 \
    do {                          \
        test();                   \
        printf("  ok %s\n", #test); \
    } while (0)
