/*
 * From a given point in the code, the outcomes in a TNT always lead the same way. That way is found
 * once, as a run, and after that is only counted. The branches and ranges of each run are delivered
 * at the end, as edges with its count. A run depends on nothing but its point and its input, so it
 * ends before any branch whose target depends on the calls or on the process's mappings.
 */
#pragma once

#include "base/map.h"
#include "decoders/pt/blocks.h"

/* The latest taken branch, whose target starts the range that is still open. */
struct opening {
    u64 from, to; /* both 0 if there is none */
    struct place_key from_place, to_place;
};

/* Where a run starts and ends. */
struct point {
    struct block *block;
    struct opening opening;
};

/* Outcomes are given under a stop mark, as in a TNT, so this stands for none. */
enum {
    NO_OUTCOMES = 1,
    MAX_RUN_OUTCOMES = 6,
};

enum run_end {
    RUN_IS_DONE,
    RUN_AWAITS_TIP,
    RUN_RETURNS, /* at a compressed return whose call lies before the run */
    RUN_LEAVES,  /* at a direct or conditional branch that is taken out of its mapping */
    RUN_IS_STUCK,
};

/* It has all that the loop needs next, since the blocks are seldom in the CPU's cache. */
struct counted_run {
    u32 from, input; /* its first point is never 0 */
    u32 point;       /* that it ends at */
    u8 kind;         /* of the block there */
    u8 end;          /* an enum run_end */
    u8 outcomes;     /* that it leaves */
    u8 calls;        /* that it makes and does not return from */
    u64 count;
    union {
        struct block *call; /* if there is one */
        size_t first_call;  /* in `calls`, if there are more */
    };
};

struct run_cache {
    struct block_cache *blocks;
    u32 event;
    /* A hash table of its own: a map's slower hash would lie between each packet and the next. */
    struct counted_run *runs;
    size_t run_count;
    unsigned bits;
    u64 multiplier;
    MAP(struct point, u32) point_numbers;
    VEC(struct point) points; /* from 1 */
    VEC(struct block *) calls;
};

/* The blocks must stay until it has been drained. */
struct run_cache *run_cache_new(struct block_cache *blocks, u32 event);
void run_cache_free(struct run_cache *cache);

bool run_cache_is_full(const struct run_cache *cache);
/* Delivers the counts, and forgets all runs and points. */
void run_cache_drain(struct run_cache *cache, struct sink *sink);

u32 run_cache_point(struct run_cache *cache, const struct point *point);

/* An input is some outcomes, or this and the number of a block. */
#define TO_BLOCK BIT(31)

/* A point's runs lie near each other, so its commonest ones share pages and cache lines. */
static ALWAYS_INLINE size_t run_home(const struct run_cache *cache, u32 point, u32 input)
{
    return ((point * cache->multiplier >> 32) + input) & (BIT(cache->bits) - 1);
}

struct counted_run *find_run(struct run_cache *cache, u32 point, u32 input);

/* Valid until the next call. */
static ALWAYS_INLINE struct counted_run *run_from(struct run_cache *cache, u32 point, u32 input)
{
    struct counted_run *run = &cache->runs[run_home(cache, point, input)];
    return LIKELY(run->from == point && run->input == input) ? run : find_run(cache, point, input);
}

/* With NO_OUTCOMES, it takes the direct branches that come next. */
static ALWAYS_INLINE struct counted_run *run_by_outcomes(struct run_cache *cache, u32 point,
                                                         u32 outcomes)
{
    return run_from(cache, point, outcomes);
}

/* Takes just the branch that ends the point's block. It is either done or stuck where it was. */
static ALWAYS_INLINE struct counted_run *run_to_block(struct run_cache *cache, u32 point,
                                                      u32 target)
{
    return run_from(cache, point, (u32)TO_BLOCK | target);
}

static inline bool oldest_outcome(u64 outcomes)
{
    return outcomes >> (62 - __builtin_clzll(outcomes)) & 1;
}

static inline u64 without_oldest_outcome(u64 outcomes)
{
    u64 mark = BIT(62 - __builtin_clzll(outcomes));
    return mark | (outcomes & (mark - 1));
}
