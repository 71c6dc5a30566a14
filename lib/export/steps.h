/*
 * A step is a branch together with the range that it led into. Counting steps takes one lookup for
 * each entry of a branch stack, where branches and ranges apart would take two, and it keeps the
 * source of the branch that entered each range. Either half may be missing.
 */
#pragma once

#include "base/hashmap.h"
#include "model/sample.h"

/* The low bits of a step's flags are the branch's type and speculation fields, as recorded. */
enum {
    STEP_RECORDED = (1 << 10) - 1,
    STEP_NOT_TAKEN = 1 << 10,
    STEP_HAS_PREDICTION = 1 << 11,
    STEP_HAS_BRANCH = 1 << 12,
    STEP_HAS_RANGE = 1 << 13,
    STEP_SPANS_KERNEL = 1 << 14,
    STEP_ENTERS_KERNEL = 1 << 15,
    STEP_IS_REPEAT = 1 << 16,
};

struct step {
    u32 event, flags;
    struct place from, to, end; /* with no range, `end` is `to` */
};

enum step_counter {
    STEP_COUNT,
    STEP_MISPREDICTS,
    STEP_CYCLES,
    STEP_TIMED,
    STEP_COUNTERS,
    UNTIMED_STEP_COUNTERS = STEP_CYCLES,
};

/*
 * Most steps stay in one module, at offsets that fit 32 signed bits (a kernel's do), and have a
 * short range. Their key is narrow: a word with the two offsets, and a word with the fields below.
 */
enum {
    NARROW_WORDS = 2,
    WIDE_WORDS = 5,

    NARROW_FLAG_BITS = 14,
    NARROW_LENGTH_BITS = 16,
    NARROW_EVENT_BITS = 14,
    NARROW_MODULE_BITS = 20,
    NARROW_LENGTH_SHIFT = NARROW_FLAG_BITS,
    NARROW_EVENT_SHIFT = NARROW_LENGTH_SHIFT + NARROW_LENGTH_BITS,
    NARROW_MODULE_SHIFT = NARROW_EVENT_SHIFT + NARROW_EVENT_BITS,
};

struct step_table {
    struct hashmap narrow, wide;
};

/* `counters` is STEP_COUNTERS or UNTIMED_STEP_COUNTERS. */
void step_table_init(struct step_table *table, unsigned counters);
void step_table_free(struct step_table *table);
void step_table_add(struct step_table *table, const struct step *step, const u64 *counters);
/* Empties `from`. */
void step_table_merge(struct step_table *into, struct step_table *from);

/* Whether it is close to growing beyond `bytes`. A hash table doubles at five eighths full. */
static inline bool step_table_is_full(const struct step_table *table, size_t bytes)
{
    const struct hashmap *const maps[] = {&table->narrow, &table->wide};
    for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
        if (maps[i]->count > maps[i]->capacity / 16 * 9 &&
            2 * maps[i]->capacity * maps[i]->slot_words * sizeof(u64) > bytes)
            return true;
    return false;
}

typedef void edge_visitor(void *context, u32 event, const struct edge *edge);

/* Gives each step's branch and range, in no order. One edge may come in several parts. */
void step_table_visit(const struct step_table *table, edge_visitor *visit, void *context);

static inline u32 step_flags(u64 branch_flags)
{
    return STEP_HAS_BRANCH | (u32)(branch_flags >> BRANCH_TYPE_SHIFT & STEP_RECORDED) |
           (branch_flags & BRANCH_NOT_TAKEN ? STEP_NOT_TAKEN : 0) |
           ((branch_flags | branch_flags >> 1) & 1 ? STEP_HAS_PREDICTION : 0);
}

static inline u64 narrow_owner(u32 event, u32 module)
{
    return (u64)event << NARROW_EVENT_SHIFT | (u64)module << NARROW_MODULE_SHIFT;
}

/* Returns 0 if the offsets and the length fit the key. */
static ALWAYS_INLINE u64 make_narrow_key(u64 *key, u64 owner, u32 flags, u64 from, u64 to,
                                         u64 length)
{
    key[0] = (u32)from | to << 32;
    key[1] = owner | length << NARROW_LENGTH_SHIFT | flags;
    return ((from + BIT(31)) | (to + BIT(31))) >> 32 | length >> NARROW_LENGTH_BITS;
}
