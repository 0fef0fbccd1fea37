/* An origin's requests as HTTP/2 streams, through nghttp2. The caller moves the bytes. */
#pragma once

#include "common/page.h"

struct http2;

/* Each of these ends the origin's trial if it fails. */
struct http2 *http2_new(struct origin *origin, const char *authority);

/* Makes the requests that are due, and fills `data` with what is to be sent. -1 is a failure. */
ssize_t http2_output(struct http2 *http2, uint8_t *data, size_t room);

bool http2_input(struct http2 *http2, const uint8_t *data, size_t length);

void http2_free(struct http2 *http2);
