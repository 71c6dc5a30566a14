/*
 * From a given point in the code, the outcomes in a TNT always lead the same way. That way is found
 * once, as a run, and after that is only counted. The branches and ranges of each run are delivered
 * at the end, as edges with its count. For a sink that wants calls, a run lists its transfers
 * instead, to be copied each time. A run depends on nothing but its point and its input, so it
 * ends before any branch whose target depends on the calls or on the process's mappings.
 */
#pragma once

#include "base/map.h"
#include "decoders/pt/transfers.h"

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
    RECENT_RUNS = 1 << 15,
    USES_NO_PACKET = UINT8_MAX,
};

enum run_end {
    RUN_IS_DONE,
    RUN_AWAITS_TIP,
    RUN_RETURNS, /* at a compressed return whose call lies before the run */
    RUN_LEAVES,  /* at a branch that is taken out of its mapping */
    RUN_IS_STUCK,
};

/* What a run adds to the log each time. */
struct listed_transfers {
    u32 first;        /* in the cache's `transfers` */
    u16 instructions; /* after the last of them */
    u8 count;
    u8 early; /* so many precede its first branch that uses a packet, or USES_NO_PACKET */
};

/* It has all that the loop needs next, since the blocks are seldom in the CPU's cache. */
struct counted_run {
    u32 input;   /* never 0 */
    u32 next;    /* the run that followed it last time, or 0 */
    u32 point;   /* that it ends at */
    u8 kind;     /* of the block there */
    u8 end;      /* an enum run_end */
    u8 outcomes; /* that it leaves */
    u8 calls;    /* that it makes and does not return from */
    union {
        u64 count;
        struct listed_transfers listed;
    };
    union {
        u64 return_address;  /* if it makes one */
        size_t first_return; /* in `returns`, if it makes more */
    };
};

struct run_key {
    u32 point, input;
};

struct run_cache {
    struct block_cache *blocks;
    u32 event;
    bool lists_transfers; /* and then counts nothing, and its points have no openings */
    /* From 1, in the order of their first use, which the CPU can prefetch when it recurs. */
    VEC(struct counted_run) runs;
    MAP(struct run_key, u32) run_numbers;
    /* In front of that map, whose slower hash would lie between each packet and the next. */
    struct recent_run {
        u32 point, number;
    } recent[RECENT_RUNS];
    MAP(struct point, u32) point_numbers;
    VEC(struct point) points; /* from 1 */
    VEC(u64) returns;
    VEC(struct transfer) transfers;
};

/* The blocks must stay until it has been drained. */
struct run_cache *run_cache_new(struct block_cache *blocks, u32 event, bool lists_transfers);
void run_cache_free(struct run_cache *cache);

bool run_cache_is_full(const struct run_cache *cache);
/* Delivers the counts, and forgets all runs and points. */
void run_cache_drain(struct run_cache *cache, struct sink *sink);

/* An input is some outcomes, or one of these and a target. */
#define TO_BLOCK BIT(31)  /* by its number */
#define TO_OFFSET BIT(30) /* by its offset in the area */

/* Only a run to a block leaves the area that its first block starts in. */
static inline u64 area_of(u64 address)
{
    return address & -TO_OFFSET;
}

/* A run of no length that ends at the point. Valid until the next call. */
struct counted_run *run_cache_start(struct run_cache *cache, const struct point *point);

/* Its number. It is added if it is new. */
u32 find_run(struct run_cache *cache, u32 point, u32 input);

/* The run from the point where `last` ends. Runs may move; `last` then moves with them. */
static ALWAYS_INLINE struct counted_run *run_after(struct run_cache *cache,
                                                   struct counted_run **last, u32 input)
{
    struct counted_run *run = &cache->runs.items[(*last)->next];
    if (run->input == input)
        return run;
    u32 point = (*last)->point;
    /* A point's runs lie near each other, so its commonest ones share cache lines. */
    struct recent_run *recent = &cache->recent[((point * 0x9e3779b1 >> 17) + input) % RECENT_RUNS];
    if (UNLIKELY(recent->point != point || cache->runs.items[recent->number].input != input)) {
        size_t index = (size_t)(*last - cache->runs.items);
        *recent = (struct recent_run){point, find_run(cache, point, input)};
        *last = &cache->runs.items[index];
    }
    (*last)->next = recent->number;
    return &cache->runs.items[recent->number];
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
