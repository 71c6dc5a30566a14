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
    const struct code_region *region;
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

struct block *link_block(struct block_cache *cache, struct block *block, bool taken);

static inline struct block *next_block(struct block_cache *cache, struct block *block, bool taken)
{
    return LIKELY(block->links[taken]) ? block->links[taken] : link_block(cache, block, taken);
}
