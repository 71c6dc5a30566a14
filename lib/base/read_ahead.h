/* A thread that keeps a ring of bytes filled, so that their source works while the reader does. */
#pragma once

#include "base/feed.h"

/* Runs on the thread, and may wait. Gives from 1 to `size` bytes, or 0 at the end. */
typedef size_t byte_source(void *context, void *to, size_t size);

/* NULL if no thread can be started. */
struct read_ahead *read_ahead_start(size_t capacity, byte_source *source, void *context);
/* Waits for the source to return. NULL is ignored. */
void read_ahead_stop(struct read_ahead *self);

/* As a feed's `fill`. Once that has set `has_ended`, the source has returned for the last time. */
bool read_ahead_fill(struct read_ahead *self, struct feed *feed, u64 deadline);

/*
 * Takes over a feed that never waits, and gives its bytes. It does not say how that one ended, and
 * has no inner feed, since those belong to the thread. If no thread can be started, it returns
 * `source`.
 */
struct feed *feed_in_background(struct feed *source, size_t capacity);
