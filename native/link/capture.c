#include "link/capture.h"

#include "common/clock.h"
#include "common/frame.h"
#include "common/memory.h"

#include <err.h>
#include <string.h>

/* The words below pack pairs of 16-bit fields. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "little-endian only");

enum { SECTION_BLOCK = 0x0a0d0d0a, INTERFACE_BLOCK = 1, PACKET_BLOCK = 6 };
enum { BYTE_ORDER_MAGIC = 0x1a2b3c4d, ETHERNET = 1, COMMENT_OPTION = 1, RESOLUTION_OPTION = 9 };
enum { LABEL_BUCKETS = 1 << 16, LABEL_BYTES_MAX = 2000 };

struct label {
    struct label *next;
    uint32_t address;
    uint16_t port;
    bool written;
    char *text;
};

struct comment {
    const char *text;
    size_t length;
};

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
    capture->epoch_offset_ns = wall_clock_offset_ns(0);
    const uint32_t section[] = {SECTION_BLOCK, 28, BYTE_ORDER_MAGIC, 1, UINT32_MAX, UINT32_MAX, 28};
    const uint32_t nanoseconds = 9;
    const uint32_t interface[] = {INTERFACE_BLOCK, 32, ETHERNET, 0, RESOLUTION_OPTION | 1 << 16,
                                  nanoseconds,     0,  32};
    put(capture, section, sizeof section);
    put(capture, interface, sizeof interface);
}

static struct label **label_place(struct capture *capture, uint32_t address, uint16_t port)
{
    struct label **place = &capture->labels[(address ^ address >> 16 ^ port) % LABEL_BUCKETS];
    while (*place && ((*place)->address != address || (*place)->port != port))
        place = &(*place)->next;
    return place;
}

void capture_label(struct capture *capture, uint32_t address, uint16_t port, const char *text)
{
    if (!capture->file)
        return;
    if (!capture->labels)
        capture->labels = or_exit(calloc(LABEL_BUCKETS, sizeof *capture->labels));
    struct label **place = label_place(capture, address, port);
    if (!*place)
        *place = or_exit(calloc(1, sizeof **place));
    free((*place)->text);
    char *copy = or_exit(strndup(text, LABEL_BYTES_MAX));
    **place = (struct label){(*place)->next, address, port, false, copy};
}

static struct label *label_of(struct capture *capture, const uint8_t *frame, size_t length)
{
    if (!capture->labels)
        return NULL;
    struct frame_facts facts = frame_read(frame, length);
    struct label *label = *label_place(capture, facts.source, facts.source_port);
    label = label ? label : *label_place(capture, facts.destination, facts.destination_port);
    label = label ? label : *label_place(capture, facts.source, 0);
    return label ? label : *label_place(capture, facts.destination, 0);
}

void capture_write(struct capture *capture, int64_t time_ns, const uint8_t *frame, size_t length,
                   const char *comment)
{
    if (!capture->file)
        return;
    struct comment comments[3];
    size_t count = 0;
    if (comment)
        comments[count++] = (struct comment){comment, strlen(comment)};
    struct label *label = label_of(capture, frame, length);
    if (label) {
        comments[count++] = (struct comment){label->text, strcspn(label->text, " ")};
        if (!label->written)
            comments[count++] = (struct comment){label->text, strlen(label->text)};
        label->written = true;
    }

    const uint32_t end_of_options = 0;
    uint32_t total = 32 + padded(length) + (count ? 4 : 0);
    for (size_t i = 0; i < count; i++)
        total += 4 + padded(comments[i].length);
    uint64_t stamp = (uint64_t)(time_ns + capture->epoch_offset_ns);
    const uint32_t head[] = {PACKET_BLOCK,    total,            0, (uint32_t)(stamp >> 32),
                             (uint32_t)stamp, (uint32_t)length, (uint32_t)length};
    put(capture, head, sizeof head);
    put(capture, frame, length);
    for (size_t i = 0; i < count; i++) {
        const uint32_t option = COMMENT_OPTION | (uint32_t)comments[i].length << 16;
        put(capture, &option, sizeof option);
        put(capture, comments[i].text, comments[i].length);
    }
    if (count)
        put(capture, &end_of_options, sizeof end_of_options);
    put(capture, &total, sizeof total);
}

void capture_flush(struct capture *capture)
{
    if (capture->file && fflush(capture->file) != 0)
        err(1, "cannot write the capture");
}

static void free_labels(struct capture *capture)
{
    for (size_t i = 0; capture->labels && i < LABEL_BUCKETS; i++)
        for (struct label *label = capture->labels[i], *next; label; label = next) {
            next = label->next;
            free(label->text);
            free(label);
        }
    free(capture->labels);
    capture->labels = NULL;
}

void capture_stop(struct capture *capture)
{
    if (capture->file && fclose(capture->file) != 0)
        err(1, "cannot write the capture");
    capture->file = NULL;
    free_labels(capture);
}
