/*
 * A file, pipe or standard input that the user named, with any gzip, zstd or xz wrapper undone. A
 * plain file is mapped. Anything else starts as a feed, which a decoder either reads as it comes
 * or has copied to a spool.
 */
#pragma once

#include "base/feed.h"
#include "base/spool.h"

enum {
    USUAL_BUFFER_SIZE = 32 << 20
};

struct input {
    const char *path;      /* borrowed; "-" is standard input */
    struct mapped content; /* while there is a feed, only its first few bytes, until it is read */
    bool is_directory;     /* and so has no content */
    enum compression wrapper;
    struct feed *feed;    /* NULL once the content is whole */
    struct mapped packed; /* the feed's file, if it has one that can be read again */
    /* If the wrapper is cut or corrupt, the content is what came before that. */
    char *damage;
    u64 damage_offset;

    size_t buffer_size; /* 0 for the usual */
    struct listener listener;
};

/* Whether its end comes only when another process says so. */
bool input_is_pipe(const char *path);

/* Set the path, and perhaps the last two members. Messages do not name the file: the caller does.
 */
bool input_start(struct input *input, struct error *error);
/* Makes the content whole, if it is not. The feed must not have been read. */
bool input_load(struct input *input, const char *reason, struct error *error);
/* Both of those. */
bool input_open(struct input *input, const char *path, struct error *error);
void input_close(struct input *input);

/* How much of a feed a reader may hold in memory. */
static inline size_t input_buffer_size(const struct input *input)
{
    return input->buffer_size ? input->buffer_size : USUAL_BUFFER_SIZE;
}

static inline struct spool input_spool(const struct input *input, const char *reason)
{
    return (struct spool){input_buffer_size(input), input->listener, reason};
}

/* The plain bytes of a file that is in this wrapper, or in none. */
struct feed *feed_unwrapping(const struct mapped *file, enum compression wrapper);

/* Takes note of how the feed ended. Fails if it could not be read. */
bool input_check_end(struct input *input, struct error *error);
/* Maps a copy of the rest of the feed. */
bool input_copy_rest(struct input *input, const char *reason, struct mapped *rest,
                     struct error *error);
