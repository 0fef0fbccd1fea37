#include "tls/http2.h"

#include <nghttp2/nghttp2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Chromium's, so that flow control never holds a server back. */
enum { HEADER_TABLE_BYTES = 1 << 16, STREAM_WINDOW = 6 << 20, CONNECTION_WINDOW = 15 << 20 };

struct stream {
    struct request *request;
    int status;
    int64_t body_bytes;
    char body_start[120]; /* where an error page gives its reason */
};

struct http2 {
    struct origin *origin;
    const char *authority;
    nghttp2_session *session;
    uint8_t *output; /* during http2_output */
    size_t room;
    size_t stream_count;
    struct stream streams[];
};

static nghttp2_ssize on_output(nghttp2_session *session, const uint8_t *data, size_t length,
                               int flags, void *context)
{
    (void)session, (void)flags;
    struct http2 *http2 = context;
    if (!(length = MIN(length, http2->room)))
        return NGHTTP2_ERR_WOULDBLOCK;
    http2->output = mempcpy(http2->output, data, length);
    http2->room -= length;
    return (nghttp2_ssize)length;
}

static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                    void *context)
{
    (void)name_length, (void)value_length, (void)flags;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    trial_mark_first_byte(((struct http2 *)context)->origin->trial);
    if (stream && !strcmp((const char *)name, ":status"))
        stream->status = atoi((const char *)value);
    return 0;
}

static int on_body(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t length, void *context)
{
    (void)flags, (void)context;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, id);
    if (stream && !stream->body_bytes)
        memcpy(stream->body_start, data, MIN(length, sizeof stream->body_start - 1));
    if (stream)
        stream->body_bytes += (int64_t)length;
    return 0;
}

static int on_end(nghttp2_session *session, int32_t id, uint32_t error, void *context)
{
    struct origin *origin = ((struct http2 *)context)->origin;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, id);
    if (error)
        trial_stop(origin->trial, STATUS_FAILED, "a request ended with HTTP/2's %s",
                   nghttp2_http2_strerror(error));
    else if (stream)
        origin_received(origin, stream->request, stream->status, stream->body_bytes,
                        stream->body_start);
    return 0;
}

static bool start_session(struct http2 *http2)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_HEADER_TABLE_SIZE, HEADER_TABLE_BYTES},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
    };
    nghttp2_session_callbacks *callbacks;
    if (nghttp2_session_callbacks_new(&callbacks))
        return false;
    nghttp2_session_callbacks_set_send_callback2(callbacks, on_output);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_body);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_end);
    int error = nghttp2_session_client_new(&http2->session, callbacks, http2);
    nghttp2_session_callbacks_del(callbacks);
    return !error &&
           !nghttp2_submit_settings(http2->session, 0, settings, sizeof settings / sizeof *settings) &&
           !nghttp2_session_set_local_window_size(http2->session, 0, 0, CONNECTION_WINDOW);
}

struct http2 *http2_new(struct origin *origin, const char *authority)
{
    struct http2 *http2 = calloc(1, sizeof *http2 + origin->requests * sizeof *http2->streams);
    if (http2) {
        http2->origin = origin;
        http2->authority = authority;
        if (start_session(http2))
            return http2;
    }
    http2_free(http2);
    trial_stop(origin->trial, STATUS_FAULT, "out of memory for a connection");
    return NULL;
}

static nghttp2_nv field(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}

static bool submit(struct http2 *http2, struct request *request)
{
    char room[24];
    const nghttp2_nv fields[] = {
        field(":method", "GET"),
        field(":scheme", "https"),
        field(":authority", http2->authority),
        field(":path", origin_path(http2->origin, request, room)),
    };
    struct stream *stream = &http2->streams[http2->stream_count++];
    stream->request = request;
    return nghttp2_submit_request2(http2->session, NULL, fields, sizeof fields / sizeof *fields, NULL,
                                   stream) > 0;
}

ssize_t http2_output(struct http2 *http2, uint8_t *data, size_t room)
{
    bool ok = true;
    for (struct request *request; ok && (request = origin_take(http2->origin));)
        ok = submit(http2, request);
    http2->output = data;
    http2->room = room;
    if (!ok || nghttp2_session_send(http2->session))
        trial_stop(http2->origin->trial, STATUS_FAULT, "nghttp2 cannot make a request");
    return http2->origin->trial->status == STATUS_OK ? http2->output - data : -1;
}

bool http2_input(struct http2 *http2, const uint8_t *data, size_t length)
{
    if (nghttp2_session_mem_recv2(http2->session, data, length) < 0)
        trial_stop(http2->origin->trial, STATUS_FAILED, "the response is not well-formed HTTP/2");
    return http2->origin->trial->status == STATUS_OK;
}

void http2_free(struct http2 *http2)
{
    if (http2)
        nghttp2_session_del(http2->session);
    free(http2);
}
