/* A chunk's records, wherever its bytes are: in a mapping, or in a piece of a feed. */
#pragma once

#include "base/pieces.h"
#include "base/prefetch.h"
#include "decoders/perf/framing.h"

struct open_chunk {
    const struct perf_data *perf;
    const struct perf_chunk *chunk;
    struct borrowed_piece piece;
    size_t at;
};

/* If its bytes cannot be had, the recording fails and the chunk is empty. */
static inline struct open_chunk chunk_open(const struct perf_data *perf,
                                           const struct perf_chunk *chunk)
{
    struct open_chunk open = {perf, chunk};
    struct error error;
    if (!chunk->file->pieces)
        open.piece.bytes = (struct span){chunk->file->content.bytes.data + chunk->begin,
                                         chunk->end - chunk->begin};
    else if (!pieces_borrow(chunk->file->pieces, chunk->piece, &open.piece, &error))
        recording_fail(perf->recording, &error);
    mapped_prepare(open.piece.bytes);
    prefetch_start(open.piece.bytes);
    return open;
}

static inline void chunk_close(struct open_chunk *open)
{
    const struct perf_chunk *chunk = open->chunk;
    if (chunk->file->pieces)
        pieces_give_back(chunk->file->pieces, &open->piece);
    else
        mapped_release_behind(&chunk->file->content, chunk->begin, chunk->end);
}

#define OPEN_CHUNK CLEANUP(chunk_close) struct open_chunk

/* The record lasts until the chunk is closed. */
static ALWAYS_INLINE bool chunk_next(struct open_chunk *open, struct record *record)
{
    if (next_record(open->perf, open->piece.bytes, &open->at, record) != FRAMED)
        return false;
    record->offset += open->chunk->begin;
    return true;
}
