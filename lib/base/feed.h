/*
 * Bytes that are read once, from the start: a pipe, or what a decompressor gives. A reader peeks at
 * as many as it needs and then skips them, so it never has to join two parts of a record.
 */
#pragma once

#include "base/inflate.h"
#include "base/mapped.h"

#define NO_DEADLINE UINT64_MAX

enum {
    FILL_SIZE = 256 << 10 /* so many bytes are still in the cache when they are parsed */
};

/* Deadlines are on this clock. */
u64 monotonic_nanoseconds(void);

/* Embed it in the state of a kind of feed, which must come from the heap and start with it. */
struct feed {
    /* Appends to `buffer`, or sets `has_ended`. False if the deadline came first. */
    bool (*fill)(struct feed *feed, u64 deadline);
    void (*close)(struct feed *feed); /* optional */
    struct feed *inner;               /* the one that it reads and owns, or NULL */
    struct buffer buffer;
    struct span ahead;  /* read, but not yet skipped */
    u64 position;       /* of that */
    struct mapped file; /* of feed_over, whose pages are given back */
    bool has_ended;     /* nothing follows `ahead` */
    bool has_failed;    /* it ended early, for the reason in `error` */
    bool is_damaged;    /* the same for compressed data, at the inner feed's position */
    struct error error;
};

/* The mapping must outlive it. */
struct feed *feed_over(const struct mapped *file);
/*
 * Takes over `fd`. With `read_ahead`, a thread keeps up to that many bytes waiting, so that the
 * writer of a pipe is not held up while the reader is busy.
 */
struct feed *feed_from_fd(int fd, size_t read_ahead);
/* Takes over `inner`. */
struct feed *feed_inflating(struct feed *inner, enum compression compression);
void feed_close(struct feed *feed);

/* At least `size` bytes, unless the end or the deadline comes first. Valid until the next peek. */
struct span feed_peek(struct feed *feed, size_t size, u64 deadline);
/* At most what the last peek gave. */
void feed_skip(struct feed *feed, size_t size);

/* For a `fill` that cannot go on. */
void feed_fail(struct feed *feed, const struct error *error);
/* False if it, or one that it reads, has failed. */
bool feed_check(const struct feed *feed, struct error *error);

/*
 * Recordings shrink 5 to 100 times, and repetitive ones some thousand times. Records that are
 * counted and forgotten cost only time, so they may expand as far as one round of zstd can.
 */
enum expansion_limit {
    EXPANSION_OF_STORED = 8192,
    EXPANSION_OF_RECORDS = 65536,
};

/* Fails if the bytes so far came from too few, through all layers: a decompression bomb. */
bool feed_check_expansion(const struct feed *feed, enum expansion_limit limit, struct error *error);
