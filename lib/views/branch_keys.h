/* What the views of branches share: a branch as a key of three words, and as two places in a row.
 */
#pragma once

#include "views/places.h"
#include "views/tally.h"

enum {
    BRANCH_KEY_WORDS = 3
};

#define KEY_NOT_TAKEN ((u64)MAX_EVENTS)

#define BRANCH_REMEDY "perf record -j any,u,save_type -- COMMAND"

static ALWAYS_INLINE void make_branch_key(u64 *key, u32 event, struct place from, struct place to,
                                          u64 flags)
{
    key[0] = pair_word(event, from, to) | (flags & BRANCH_NOT_TAKEN ? KEY_NOT_TAKEN : 0);
    key[1] = from.offset;
    key[2] = to.offset;
}

/* The locator must have entered the sample. */
static ALWAYS_INLINE void locate_branch_key(u64 *key, struct locator *locator, u32 event,
                                            const struct branch *branch, u64 flags)
{
    struct place from = locate(locator, branch->from);
    make_branch_key(key, event, from, locate(locator, branch->to), flags);
}

enum {
    KEY_BATCH = 64
};

struct key_batch {
    size_t count;
    u64 keys[KEY_BATCH][BRANCH_KEY_WORDS];
    u64 *counters[KEY_BATCH];
};

/* Finds or adds all the keys at once, so that their cache misses overlap. */
static ALWAYS_INLINE void put_key_batch(struct hashmap *map, struct key_batch *batch,
                                        unsigned counter_count)
{
    const unsigned slot_words = BRANCH_KEY_WORDS + counter_count;
    size_t homes[KEY_BATCH], count = batch->count;
    hashmap_reserve(map, count);
    for (size_t i = 0; i < count; i++)
        homes[i] = hashmap_home(map, batch->keys[i], BRANCH_KEY_WORDS, slot_words);
    for (size_t i = 0; i < count; i++)
        batch->counters[i] =
            hashmap_put_at(map, homes[i], batch->keys[i], BRANCH_KEY_WORDS, slot_words);
}

/* What the entries of one branch said, in a form that merges by OR: a bit for each type, and more.
 */
#define TRAIT_HAS_PREDICTION BIT(BRANCH_TYPE_COUNT)

static inline u64 branch_traits(u64 flags)
{
    return BIT(branch_type(flags)) | (flags & BRANCH_PREDICTION_MASK ? TRAIT_HAS_PREDICTION : 0);
}

/* The lowest of the known types among them. */
static inline enum branch_type traits_type(u64 traits)
{
    u32 known = (u32)traits & ~1U;
    return known ? (enum branch_type)__builtin_ctz(known) : BRANCH_UNKNOWN;
}

/* Adds from_*, to_*, type and taken. Returns the first. */
size_t add_branch_columns(struct table *table);
size_t add_branch_row(struct table *table, size_t first, const struct catalog *catalog,
                      const u64 *key, u64 traits);
