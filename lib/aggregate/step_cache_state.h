/* What counting into a step cache and draining it share. */
#pragma once

#include "aggregate/step_cache.h"
#include "aggregate/step_lanes.h"
#include "base/map.h"

enum {
    SCOPES = 1 << (32 - SCOPE_SHIFT),
    RECENT_SCOPES = 256
};

struct scope {
    u64 event;
    struct offset_window from, to;
};

/* Where each partition's entries begin in a block, and where the last ends. */
struct block_starts {
    u16 at[PARTITIONS + 1];
};

typedef u32 step_loop(struct step_cache *cache, struct scan_worker *worker,
                      const struct sample *sample, u32 begin);

typedef size_t series_loop(struct step_cache *cache, struct scan_worker *worker,
                           const struct stack_series *series, size_t begin);

struct step_loops {
    step_loop *stack;
    series_loop *series;
    u32 lanes;
};

struct step_cache {
    struct count_cache counts;
    struct lane_setting setting;
    size_t bytes, grows_at;              /* it grows to so many bytes once it has so many keys */
    struct step_loops loops, avx2_loops; /* the latter take what those of AVX-512 leave */
    unsigned details;
    struct step_queues *queues;
    MAP(struct scope, u32) scope_numbers;
    struct scope scopes[SCOPES];      /* from 1 */
    u16 recent_scopes[RECENT_SCOPES]; /* numbers by a weak hash, in front of the map; 0 for none */
    /* Once it is settled, each block of slots holds its entries side by side, by partition. */
    VEC(struct block_starts) blocks;
    u64 packed_scopes[SCOPES]; /* what the narrow keys of each one's steps have in common */
};

enum {
    PENALTIES = EDGES_CYCLES | EDGES_PENALTIES,
    EVERYTHING = EDGES_RANGES | PENALTIES | EDGES_EVIDENCE,
};

/* Those that are asked for often. A function for each keeps its variables in registers. */
#define COMMON_DETAILS(LOOP)                                 \
    LOOP(add_branches, 0)                                    \
    LOOP(add_penalties, PENALTIES)                           \
    LOOP(add_ranges, EDGES_RANGES)                           \
    LOOP(add_timed_ranges, EDGES_RANGES | EDGES_CYCLES)      \
    LOOP(add_ranges_and_penalties, EDGES_RANGES | PENALTIES) \
    LOOP(add_everything, EVERYTHING)

/* The slow way out of the cache. */
void queue_entry(const struct step_cache *cache, struct step_queues *queues,
                 const struct cache_entry *entry);

/* All zero if these details have none. */
struct step_loops avx512_step_loops(unsigned details);

static inline struct place place_in(struct offset_window window, u32 lower_half)
{
    return (struct place){window.module, (u64)window.upper_half << 32 | lower_half};
}

static ALWAYS_INLINE struct step step_of(const struct step_cache *cache,
                                         const struct cache_entry *entry)
{
    const struct scope *scope = &cache->scopes[entry->tag >> SCOPE_SHIFT];
    u32 end = entry->to + (u32)bits_of(entry->tag, COMMON_STEP_BITS, LENGTH_BITS);
    return (struct step){(u32)scope->event, (u32)bits_of(entry->tag, 0, COMMON_STEP_BITS),
                         place_in(scope->from, entry->from), place_in(scope->to, entry->to),
                         place_in(scope->to, end)};
}

static ALWAYS_INLINE struct step_counts counts_of(const struct cache_entry *entry)
{
    return (struct step_counts){entry_count(entry), entry_mispredicts(entry), entry->cycles,
                                entry->timed};
}
