/* How a server learns that a trial is over: a client's own farewell could be lost on the link. */
#pragma once

#include <stdint.h>

/* Prints "ready", and calls `forget` for each line `forget source_port=N` of standard input, until
 * that ends. Returns the exit status. */
int serve_forgets(void (*forget)(uint16_t source_port));
