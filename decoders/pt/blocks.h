/*
 * The traced code as basic blocks. Each is decoded once; after that, following a branch is
 * following a pointer. A cache belongs to one worker, and lasts from chunk to chunk.
 */
#pragma once

#include "code/x86.h"
#include "model/decoder.h"
#include "model/locator.h"

enum {
    /* Direct branches need no packets, so this many in a row must be an endless loop. */
    MAX_DIRECT_BRANCHES = 4096,
};

/* How a block ends. */
enum block_kind {
    BLOCK_CONDITIONAL,
    BLOCK_RETURN,
    BLOCK_INDIRECT, /* near or far: a TIP gives the target */
    BLOCK_DIRECT,   /* a jump or a call */
    BLOCK_LONG,     /* with no branch, at an instruction that another block follows */
    BLOCK_MISSING,  /* it has no instructions: its first cannot be read or decoded */
};

/* A mapping, in one width and with one set of patches. Processes that have it share its blocks. */
struct code_region {
    struct region region;
    unsigned width;
    u32 patches;
};

struct block {
    struct block *links[2]; /* the blocks at `after` and at `target`, once known */
    u64 start;
    u64 last, after; /* its last instruction, and the address after that */
    u64 target;      /* of a direct or conditional branch */
    u32 flags;       /* the branch's type, as a branch entry holds it */
    u32 number;      /* in its cache */
    u8 kind;
    u8 trait;                   /* of its last instruction */
    bool pushes;                /* a call whose return the hardware may compress */
    bool knows_way, is_endless; /* found on demand */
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

bool block_cache_is_full(const struct block_cache *cache);
void block_cache_clear(struct block_cache *cache);

struct block *block_at(struct block_cache *cache, u64 address);
/* For an address in the block's own mapping, whatever is selected. */
struct block *block_beside(struct block_cache *cache, const struct block *block, u64 address);
struct block *block_numbered(const struct block_cache *cache, u32 number);

static inline struct place block_place(const struct block *block, u64 address)
{
    return (struct place){block->region->region.module, address + block->region->region.bias};
}

/* How many of the block's instructions lie before the address. */
unsigned block_instructions_before(struct block_cache *cache, const struct block *block,
                                   u64 address);

/* Of the block's instruction with that index. */
u64 block_instruction_address(struct block_cache *cache, const struct block *block, unsigned index);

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

static inline bool block_shares_mapping(const struct block *block, u64 address)
{
    const struct region *region = &block->region->region;
    return address - region->start < region->end - region->start;
}

/* What lies outside the mapping depends on the process, so there is no link to it. */
static inline bool block_has_link(const struct block *block, bool taken)
{
    return block_shares_mapping(block, taken ? block->target : block->after);
}

struct block *link_block(struct block_cache *cache, struct block *block, bool taken);

static inline struct block *next_block(struct block_cache *cache, struct block *block, bool taken)
{
    return LIKELY(block->links[taken]) ? block->links[taken] : link_block(cache, block, taken);
}

static inline bool needs_no_packet(const struct block *block)
{
    return block && block->kind >= BLOCK_DIRECT;
}

void find_block_way(struct block_cache *cache, struct block *block);

/* Whether it leads into a loop of direct branches, from which no TNT or TIP can come. */
static inline bool block_is_endless(struct block_cache *cache, struct block *block)
{
    if (UNLIKELY(!block->knows_way))
        find_block_way(cache, block);
    return block->is_endless;
}
