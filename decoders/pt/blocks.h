/*
 * The traced code as basic blocks. libipt decodes each block once; after that, following a branch
 * is following a pointer. A cache belongs to one worker, and lasts from chunk to chunk.
 */
#pragma once

#include "model/decoder.h"
#include "model/locator.h"

/* How a block ends. */
enum block_kind {
    BLOCK_CONDITIONAL,
    BLOCK_RETURN,
    BLOCK_INDIRECT, /* near or far: a TIP gives the target */
    BLOCK_DIRECT,   /* a jump or a call */
    BLOCK_LONG,     /* with no branch, at an instruction that another block follows */
    BLOCK_MISSING,  /* it has no instructions: its first cannot be read or decoded */
};

struct code_region;

struct block {
    struct block *links[2]; /* the blocks at `after` and at `target`, once known */
    u64 start;
    u64 last, after; /* its last instruction, and the address after that */
    u64 target;      /* of a direct or conditional branch */
    u32 flags;       /* the branch's type, as a branch entry holds it */
    u8 kind;
    bool pushes; /* a call whose return the hardware may compress */
    u16 instructions;
    const struct code_region *region;
    /* Its branch stays in the function if it goes here. Found on demand; the size is 0 until then.
     */
    u64 home, home_size;
};

struct block_cache;

/* `locator` finds the mappings, and must outlive the cache. */
struct block_cache *block_cache_new(struct code_reader code, struct locator *locator);
void block_cache_free(struct block_cache *cache);

/* Call it when the locator's scope has changed, or the width (a MODE.Exec's two bits) may have. */
void block_cache_select(struct block_cache *cache, unsigned width);

/* Drops all blocks if there are very many. */
void block_cache_trim(struct block_cache *cache);

struct block *block_at(struct block_cache *cache, u64 address);

/* How many of the block's instructions lie before the address. */
unsigned block_instructions_before(struct block_cache *cache, const struct block *block,
                                   u64 address);

void find_block_home(struct block_cache *cache, struct block *block);

/* True for all branches but the jumps that are known to stay in their function. */
static ALWAYS_INLINE bool block_may_leave_function(struct block_cache *cache, struct block *block,
                                                   u64 to)
{
    if (LIKELY(to - block->home < block->home_size))
        return false;
    if (UNLIKELY(!block->home_size))
        find_block_home(cache, block);
    return to - block->home >= block->home_size;
}

struct block *link_block(struct block_cache *cache, struct block *block, bool taken);

static inline struct block *next_block(struct block_cache *cache, struct block *block, bool taken)
{
    return LIKELY(block->links[taken]) ? block->links[taken] : link_block(cache, block, taken);
}
