/* Streaming decompression of gzip, zstd and xz. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
    COMPRESSION_ZSTD,
    COMPRESSION_XZ,
};

/* By the magic number at the start. */
enum compression compression_of(struct span bytes);

const char *compression_name(enum compression compression);

struct inflater;

struct inflater *inflater_new(enum compression compression);
void inflater_free(struct inflater *inflater);

enum inflate_result {
    INFLATE_MORE,    /* call again with what is left of the input */
    INFLATE_DRAINED, /* the input is used up, and all its output was given */
    INFLATE_CORRUPT,
};

/* Consumes part of `input` and appends at most 128 KB. INFLATE_CORRUPT sets `error`. */
enum inflate_result inflater_step(struct inflater *inflater, struct span *input, struct buffer *out,
                                  struct error *error);

/* Whether the input so far ends where a frame does. */
bool inflater_is_between_frames(const struct inflater *inflater);
