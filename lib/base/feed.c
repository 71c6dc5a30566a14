#include "base/feed.h"

#include <time.h>

#include "base/alloc.h"

enum {
    FREE_ALLOWANCE = 256 << 20, /* of expansion */
};

u64 monotonic_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (u64)now.tv_sec * 1000000000 + (u64)now.tv_nsec;
}

struct feed *feed_over(const struct mapped *file)
{
    struct feed *feed = NEW(struct feed);
    feed->file = *file;
    feed->ahead = file->bytes;
    feed->has_ended = true;
    return feed;
}

void feed_close(struct feed *feed)
{
    for (struct feed *inner; feed; feed = inner) {
        inner = feed->inner;
        if (feed->close)
            feed->close(feed);
        buffer_free(&feed->buffer);
        free(feed);
    }
}

struct span feed_peek(struct feed *feed, size_t size, u64 deadline)
{
    if (feed->ahead.size >= size || feed->has_ended)
        return feed->ahead;
    struct buffer *buffer = &feed->buffer;
    if (feed->ahead.size && feed->ahead.size < buffer->size)
        memmove(buffer->data, feed->ahead.data, feed->ahead.size);
    buffer->size = feed->ahead.size;
    while (buffer->size < size && !feed->has_ended && feed->fill(feed, deadline))
        continue;
    return feed->ahead = buffer_span(buffer);
}

void feed_skip(struct feed *feed, size_t size)
{
    if (!size)
        return;
    if (feed->file.owned)
        mapped_release_behind(&feed->file, feed->position, feed->position + size);
    feed->ahead = (struct span){feed->ahead.data + size, feed->ahead.size - size};
    feed->position += size;
}

void feed_fail(struct feed *feed, const struct error *error)
{
    feed->error = *error;
    feed->has_ended = feed->has_failed = true;
}

bool feed_check(const struct feed *feed, struct error *error)
{
    while (feed && !feed->has_failed)
        feed = feed->inner;
    if (feed)
        *error = feed->error;
    return !feed;
}

bool feed_check_expansion(const struct feed *feed, enum expansion_limit limit, struct error *error)
{
    const struct feed *origin = feed;
    while (origin->inner)
        origin = origin->inner;
    return feed->position <= FREE_ALLOWANCE + multiply_saturating(origin->position, limit) ||
           fail(error,
                "offset %#" PRIx64 ": compressed data expands more than %d times, which is the "
                "limit",
                origin->position, limit);
}

struct inflating {
    struct feed feed;
    struct inflater *inflater;
    bool has_more; /* output, without more input */
};

static bool inflate_some(struct feed *feed, u64 deadline)
{
    struct inflating *self = CONTAINER_OF(feed, struct inflating, feed);
    struct span packed = feed_peek(feed->inner, !self->has_more, deadline), left = packed;
    if (!packed.size && !self->has_more) {
        if (!feed->inner->has_ended)
            return false;
        feed->has_ended = true;
        feed->is_damaged = !inflater_is_between_frames(self->inflater);
        error_set(&feed->error, false, "it is cut short");
        return true;
    }
    enum inflate_result result = inflater_step(self->inflater, &left, &feed->buffer, &feed->error);
    feed_skip(feed->inner, packed.size - left.size);
    self->has_more = result == INFLATE_MORE;
    feed->has_ended = feed->is_damaged = result == INFLATE_CORRUPT;
    return true;
}

static void close_inflating(struct feed *feed)
{
    inflater_free(CONTAINER_OF(feed, struct inflating, feed)->inflater);
}

struct feed *feed_inflating(struct feed *inner, enum compression compression)
{
    struct inflating *self = NEW(struct inflating);
    *self = (struct inflating){{inflate_some, close_inflating, inner}, inflater_new(compression)};
    return &self->feed;
}
