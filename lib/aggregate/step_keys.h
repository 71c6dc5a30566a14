/* How the step table stores steps, for the few loops that take every one of them. */
#pragma once

#include "aggregate/steps.h"
#include "model/catalog.h"

enum {
    NARROW_LENGTH_BITS = 16,
    NARROW_EVENT_BITS = 14,
    NARROW_LENGTH_SHIFT = COMMON_STEP_BITS,
    NARROW_EVENT_SHIFT = NARROW_LENGTH_SHIFT + NARROW_LENGTH_BITS,
    NARROW_MODULE_SHIFT = NARROW_EVENT_SHIFT + NARROW_EVENT_BITS,
    NARROW_MODULE_BITS = 64 - NARROW_MODULE_SHIFT,
};

_Static_assert(MAX_EVENTS <= 1 << NARROW_EVENT_BITS, "every event must fit a narrow key");

struct narrow_key {
    i32 from, to; /* signed, so that a kernel's addresses fit too */
    u64 packed;   /* the flags, the range's length, the event and the module */
};

struct wide_key {
    u32 event, flags;
    u32 from_module, to_module;
    u64 end_module;
    u64 from, to, end;
};

enum {
    NARROW_KEY_WORDS = sizeof(struct narrow_key) / 8
};

static ALWAYS_INLINE size_t counts_size(bool is_timed)
{
    return is_timed ? sizeof(struct step_counts) : offsetof(struct step_counts, cycles);
}

static ALWAYS_INLINE size_t narrow_words(bool is_timed)
{
    return NARROW_KEY_WORDS + counts_size(is_timed) / 8;
}

static ALWAYS_INLINE bool make_narrow(const struct step *step, struct narrow_key *key)
{
    u64 module = step->to.module, length = step->end.offset - step->to.offset;
    *key = (struct narrow_key){(i32)step->from.offset, (i32)step->to.offset,
                               step->flags | length << NARROW_LENGTH_SHIFT |
                                   (u64)step->event << NARROW_EVENT_SHIFT |
                                   module << NARROW_MODULE_SHIFT};
    return step->from.module == module && step->end.module == module &&
           (u64)key->from == step->from.offset && (u64)key->to == step->to.offset &&
           !(step->flags >> COMMON_STEP_BITS | length >> NARROW_LENGTH_BITS |
             module >> NARROW_MODULE_BITS);
}

static ALWAYS_INLINE struct step from_narrow(struct narrow_key key)
{
    u32 module = (u32)(key.packed >> NARROW_MODULE_SHIFT);
    return (struct step){
        (u32)bits_of(key.packed, NARROW_EVENT_SHIFT, NARROW_EVENT_BITS),
        (u32)bits_of(key.packed, 0, COMMON_STEP_BITS),
        {module, (u64)key.from},
        {module, (u64)key.to},
        {module, (u64)key.to + bits_of(key.packed, NARROW_LENGTH_SHIFT, NARROW_LENGTH_BITS)}};
}

static ALWAYS_INLINE struct wide_key make_wide(const struct step *step)
{
    return (struct wide_key){step->event,     step->flags,      step->from.module,
                             step->to.module, step->end.module, step->from.offset,
                             step->to.offset, step->end.offset};
}

static ALWAYS_INLINE struct step from_wide(struct wide_key key)
{
    return (struct step){key.event,
                         key.flags,
                         {key.from_module, key.from},
                         {key.to_module, key.to},
                         {(u32)key.end_module, key.end}};
}

/* With constant sizes, which the compiler turns into moves. */
static ALWAYS_INLINE void copy_counts(void *into, const void *from, bool is_timed)
{
    if (is_timed)
        memcpy(into, from, counts_size(true));
    else
        memcpy(into, from, counts_size(false));
}

/* The step must belong to the sealer's partition. */
static ALWAYS_INLINE void step_sealer_add(struct step_sealer *sealer, struct narrow_key key,
                                          struct step_counts counts, bool is_timed)
{
    hash_word *sums = key_list_put(&sealer->narrow, (const hash_word *)&key, NARROW_KEY_WORDS,
                                   narrow_words(is_timed));
    sums[0] = add_saturating(sums[0], counts.count);
    sums[1] = add_saturating(sums[1], counts.mispredicts);
    if (is_timed) {
        sums[2] = add_saturating(sums[2], counts.cycles);
        sums[3] = add_saturating(sums[3], counts.timed);
    }
}

/* step_table_visit, for a visitor that should become part of the loop. */
static ALWAYS_INLINE void visit_steps_inline(const struct step_table *table, unsigned partition,
                                             step_visitor *visit, void *context)
{
    struct step_counts counts = {0};
    sealed_each (slot, &table->narrow, partition) {
        const struct narrow_key *key = (const void *)slot;
        struct step step = from_narrow(*key);
        copy_counts(&counts, key + 1, table->is_timed);
        visit(context, &step, &counts);
    }
    sealed_each (slot, &table->wide, partition) {
        const struct wide_key *key = (const void *)slot;
        struct step step = from_wide(*key);
        copy_counts(&counts, key + 1, table->is_timed);
        visit(context, &step, &counts);
    }
}
