/*
 * A thread's way through the code, as a trace gives it: each transfer of control with its time and
 * the instructions that led up to it, oldest first.
 */
#pragma once

#include "model/branch.h"

enum {
    /* Tracing begins at `to`, and there is no `from`. Unless a transfer stopped it, a gap did. */
    TRANSFER_STARTS = 1 << 0,
    /* Tracing ends with this branch. `to` is 0 if the trace does not say where it went. */
    TRANSFER_STOPS = 1 << 1,
    TRANSFER_IN_TRANSACTION = 1 << 2,
    TRANSFER_ABORTS = 1 << 3,
};

/* One with neither a type nor flags is no branch: it only reports time and instructions. */
struct transfer {
    u64 from, to;
    u64 time;         /* if the sample has one */
    u32 instructions; /* since the stream's last transfer, with this branch if it is one */
    u8 type;          /* an enum branch_type */
    u8 length;        /* of the branch; 0 for an interrupt, whose `from` has yet to run */
    u8 flags;
    u8 bits; /* the width of those instructions' code, in a KIND_PATH */
};

/* All of one thread, and located by their sample. Events and gaps come between them, in order. */
struct transfers {
    const struct transfer *items;
    u32 count;
};

static inline bool transfer_is_progress(const struct transfer *transfer)
{
    return !transfer->type && !(transfer->flags & (TRANSFER_STARTS | TRANSFER_STOPS));
}
