/*
 * Gathers timed transfers, for a sink that takes KIND_PATH or KIND_CALLS. A packet's time is that
 * of its first branch, so the direct branches before that one keep the time of the packet before.
 */
#pragma once

#include "decoders/pt/blocks.h"
#include "decoders/pt/chunk_state.h"

enum {
    BATCH_TRANSFERS = 1024,
    MAX_LISTED_TRANSFERS = 64, /* that a run adds at once */
};

struct transfer_log {
    struct chunk_state *chunk_state;
    struct block_cache *cache;
    bool keeps_all;     /* or only those that may change the function */
    u8 bits;            /* the width of the code now being walked */
    u64 instructions;   /* since the last transfer */
    u64 time;           /* of the branches now being walked */
    u64 anchor, cycles; /* the clock's, at that time */
    struct sample sample;
    u32 count;
    struct transfer items[BATCH_TRANSFERS + MAX_LISTED_TRANSFERS];
};

/* `stamp` gives the thread and the moment of the transfers to come. */
void log_start(struct transfer_log *log, struct chunk_state *chunk_state, struct block_cache *cache,
               const struct sample *stamp);
void log_restamp(struct transfer_log *log, const struct sample *stamp, bool remapped);

/* Delivers all that is in hand, the instructions since the last transfer included. */
void log_flush(struct transfer_log *log);

void log_read_clock(struct transfer_log *log);

static ALWAYS_INLINE bool log_is_late(const struct transfer_log *log)
{
    const struct clock *clock = &log->chunk_state->clock;
    return log->anchor != clock->anchor || log->cycles != clock->cycles;
}

/* The walk has reached the branch that the current packet is about. */
static ALWAYS_INLINE void log_tick(struct transfer_log *log)
{
    if (log_is_late(log))
        log_read_clock(log);
}

/* `flags` are a branch entry's. It has no time yet. */
static ALWAYS_INLINE struct transfer make_transfer(u64 from, u64 to, u64 after, u64 flags,
                                                   u64 instructions)
{
    _Static_assert(TRANSFER_IN_TRANSACTION == BRANCH_IN_TRANSACTION &&
                       TRANSFER_ABORTS == BRANCH_ABORT,
                   "these two are copied");
    return (struct transfer){from,
                             to,
                             0,
                             (u32)MIN(instructions, UINT32_MAX),
                             (u8)bits_of(flags, BRANCH_TYPE_SHIFT, 4),
                             (u8)(after - from),
                             (u8)(flags & (BRANCH_IN_TRANSACTION | BRANCH_ABORT))};
}

/* `flags` are a branch entry's, and `own_flags` the transfer's. */
static ALWAYS_INLINE void log_add(struct transfer_log *log, u64 from, u64 to, u64 after, u64 flags,
                                  unsigned own_flags)
{
    struct transfer *transfer = &log->items[log->count++];
    *transfer = make_transfer(from, to, after, flags, log->instructions);
    transfer->time = log->time;
    transfer->bits = log->bits;
    transfer->flags |= (u8)own_flags;
    log->instructions = 0;
    if (UNLIKELY(log->count >= BATCH_TRANSFERS))
        log_flush(log);
}

/* Whether the block's branch is worth a transfer when it goes to `to`. */
static ALWAYS_INLINE bool log_keeps(const struct transfer_log *log, struct block *block, u64 to)
{
    return log->keeps_all || block_may_leave_function(log->cache, block, to);
}

/* All of the block has run. */
static ALWAYS_INLINE void log_block(struct transfer_log *log, struct block *block, u64 to,
                                    u64 flags, bool taken)
{
    log->instructions += block->instructions;
    if (log_keeps(log, block, to) && taken)
        log_add(log, block->last, to, block->after, flags, 0);
}
