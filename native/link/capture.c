#include "link/capture.h"

#include "common/clock.h"

#include <err.h>
#include <string.h>

/* The words below pack pairs of 16-bit fields. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "little-endian only");

enum { SECTION_BLOCK = 0x0a0d0d0a, INTERFACE_BLOCK = 1, PACKET_BLOCK = 6 };
enum { BYTE_ORDER_MAGIC = 0x1a2b3c4d, ETHERNET = 1, COMMENT_OPTION = 1, RESOLUTION_OPTION = 9 };

static uint32_t padded(size_t length)
{
    return (uint32_t)(length + 3) & ~3u;
}

static void put(struct capture *capture, const void *data, size_t length)
{
    size_t padding = padded(length) - length;
    if (fwrite(data, 1, length, capture->file) != length ||
        fwrite("\0\0", 1, padding, capture->file) != padding)
        err(1, "cannot write the capture");
}

void capture_start(struct capture *capture, const char *path)
{
    capture->file = fopen(path, "wb");
    if (!capture->file)
        err(1, "cannot create %s", path);
    capture->epoch_offset_ns = clock_ns(CLOCK_REALTIME) - now_ns();
    const uint32_t section[] = {SECTION_BLOCK, 28, BYTE_ORDER_MAGIC, 1, UINT32_MAX, UINT32_MAX, 28};
    const uint32_t nanoseconds = 9;
    const uint32_t interface[] = {INTERFACE_BLOCK, 32, ETHERNET, 0, RESOLUTION_OPTION | 1 << 16,
                                  nanoseconds,     0,  32};
    put(capture, section, sizeof section);
    put(capture, interface, sizeof interface);
}

void capture_write(struct capture *capture, int64_t time_ns, const uint8_t *frame, size_t length,
                   const char *comment)
{
    if (!capture->file)
        return;
    uint32_t comment_length = comment ? (uint32_t)strlen(comment) : 0;
    uint32_t total = 32 + padded(length) + (comment ? 8 + padded(comment_length) : 0);
    uint64_t stamp = (uint64_t)(time_ns + capture->epoch_offset_ns);
    const uint32_t head[] = {PACKET_BLOCK,    total,            0, (uint32_t)(stamp >> 32),
                             (uint32_t)stamp, (uint32_t)length, (uint32_t)length};
    put(capture, head, sizeof head);
    put(capture, frame, length);
    if (comment) {
        const uint32_t option = COMMENT_OPTION | comment_length << 16, end_of_options = 0;
        put(capture, &option, sizeof option);
        put(capture, comment, comment_length);
        put(capture, &end_of_options, sizeof end_of_options);
    }
    put(capture, &total, sizeof total);
}

void capture_stop(struct capture *capture)
{
    if (capture->file && fclose(capture->file) != 0)
        err(1, "cannot write the capture");
    capture->file = NULL;
}
