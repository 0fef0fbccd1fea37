/* How the TCP client cuts its bytes into segments, for `pqshake check`. A trial may have
 *   mss=N        neither side sends a segment with more than N bytes
 *   split_ms=N   the ClientHello is sent in two halves, this long apart
 */
#pragma once

#include "common/trial.h"

#include <openssl/ssl.h>

/* Applies `mss`, before connecting. False, with errno set, if that fails. */
bool segments_limit(const struct trial *trial, int fd);

/* Under `split_ms`, sends the hello. False, with errno set, if that fails. */
bool segments_split_hello(struct trial *trial, SSL *ssl, int fd);

/* Adds what the kernel knows of a connection that hangs to the answer: unacknowledged_bytes=,
 * and header_bytes= for the IP and TCP headers of each segment. */
void segments_report(struct trial *trial, int fd);
