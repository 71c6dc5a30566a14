/*
 * The state of most views: counters by integer key. The low 16 bits of a key's first word are the
 * event. Its first two counters are the row's weight and its observations, or the first is both.
 */
#pragma once

#include "views/view.h"

struct tally {
    const struct view_setup *setup;
    struct hashmap counters;
    struct grouper grouper;
};

void tally_init(struct tally *tally, const struct view_setup *setup, unsigned key_words,
                unsigned counter_count);
void tally_release(struct tally *tally);

/* These serve as a view's create, merge and destroy. A larger state may begin with its tally. */
struct tally *tally_new(const struct view_setup *setup, unsigned key_words, unsigned counter_count);
void tally_merge(void *into, void *from);
void tally_destroy(void *state);

/* The counters of the sample's group, for a tally whose keys are the view's grouping. */
u64 *tally_group(struct tally *tally, struct scan_worker *worker, const struct sample *sample);

/*
 * Calls `add_row` for each key that could be among the rows shown, and counts the others in the
 * table's totals. The table's weight and observations must have been named.
 */
void tally_rows(const struct tally *tally, struct table *table,
                void (*add_row)(const struct tally *tally, struct table *table, const u64 *key,
                                const u64 *counters));

/* The first word of a key that has two places: 16 bits of event and flags, then the modules. */
static inline u64 pair_word(u32 event, struct place first, struct place second)
{
    return event | (u64)first.module << 16 | (u64)second.module << 40;
}

/* From a key that starts with a pair word and the two offsets. */
static inline struct place pair_first(const u64 *key)
{
    return (struct place){(u32)bits_of(key[0], 16, 24), key[1]};
}

static inline struct place pair_second(const u64 *key)
{
    return (struct place){(u32)(key[0] >> 40), key[2]};
}

/* Events stay below MAX_EVENTS, which leaves a view the bits from there up to 16. */
static inline u32 key_event(const u64 *key)
{
    return (u32)(key[0] % MAX_EVENTS);
}
