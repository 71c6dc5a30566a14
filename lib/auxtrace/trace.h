/*
 * The trace bytes of a recording, put end to end so that a single number, the position, names any
 * of them. A piece is contiguous in the file; a run is what one CPU or thread wrote without a loss.
 */
#pragma once

#include "model/decoder.h"

struct piece {
    struct span bytes; /* never empty */
    const struct mapped *file;
    u64 position;
    u64 stream_offset; /* what the recording calls its first byte */
    u64 reference;     /* a reading of the hardware's clock from about then, or 0 */
    size_t order;      /* of its record in the file */
};

struct run {
    u64 start, end;
    u32 stream;
    i32 cpu, tid; /* -1 if not recorded */
    bool ends_in_loss;
    bool ends_in_cut; /* the loss began within a record */
};

/* All zero is empty. */
struct trace {
    VEC(struct piece) pieces;
    VEC(struct run) runs; /* by stream, and in its order */
    u64 size;
    u8 errata; /* of the CPU that wrote it, as its decoder numbers them */
};

void trace_from_file(struct trace *trace, const struct mapped *file);

/* How much of a snapshot the one before it already held, or 0 if they do not meet. */
typedef size_t overlap_finder(struct span old, struct span new);

/* Drops padding, and ends a run wherever data was lost. `find_overlap` is NULL unless the buffers
 * are snapshots. */
void trace_from_aux(struct trace *trace, const struct aux_data *aux, overlap_finder *find_overlap);

void trace_free(struct trace *trace);

/* The last piece that starts at or before the position. The trace must not be empty. */
const struct piece *trace_piece(const struct trace *trace, u64 position);

static inline u64 piece_file_offset(const struct piece *piece, u64 position)
{
    return (u64)(piece->bytes.data - piece->file->bytes.data) + position - piece->position;
}

static inline u64 trace_file_offset(const struct trace *trace, u64 position)
{
    return piece_file_offset(trace_piece(trace, position), position);
}

/* The bytes must all be there, and may lie in several pieces. */
void trace_copy(const struct trace *trace, u64 from, size_t size, u8 *into);

u64 trace_stream_count(const struct trace *trace);

/* Counts the runs that end in a loss. */
void trace_note_losses(const struct trace *trace, const struct note_kind *kind,
                       struct notes *notes);

/* Gives back the file's pages behind a reader that has gone from one position to another. */
void trace_release(const struct trace *trace, u64 from, u64 to);
