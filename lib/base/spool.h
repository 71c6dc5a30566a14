/*
 * A copy of bytes that will be needed again and cannot be read again. It is a nameless file, which
 * starts in memory and moves to $TMPDIR once it outgrows its share of that.
 */
#pragma once

#include "base/mapped.h"

/* Hears, as it happens, what a run does with an input that its user may not expect. */
struct listener {
    void (*hear)(void *context, const char *path, const char *message); /* may be NULL */
    void *context;
    const char *path;
};

PRINTF_LIKE(2, 3) void tell(const struct listener *listener, const char *format, ...);

/* Set the first three members, and leave the rest zero. */
struct spool {
    u64 in_memory; /* the most bytes */
    struct listener listener;
    const char *reason; /* why there is a spool: a clause that can follow "since" */

    struct output output;
    bool is_open, has_outgrown, is_on_disk;
    u64 size;
};

bool spool_write(struct spool *spool, struct span bytes, struct error *error);
/* Safe from any thread, once the bytes are flushed. */
bool spool_read(const struct spool *spool, u64 offset, void *to, size_t size, struct error *error);
bool spool_flush(struct spool *spool, struct error *error);
/* Frees the room of bytes that will not be read again. */
void spool_forget(const struct spool *spool, u64 offset, u64 size);

/* Closes the spool, whether or not mapping it works. */
bool spool_finish(struct spool *spool, struct mapped *mapped, struct error *error);
void spool_close(struct spool *spool);

/* A nameless file in $TMPDIR. Returns -1 and sets errno on failure. */
int open_temporary_file(void);
