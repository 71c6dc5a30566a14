/*
 * The branches that were mispredicted most often. The pipeline refills while the next block runs,
 * so where there are cycle counts, that block's time after a miss and after a hit gives the cost.
 */
#include "views/branch_keys.h"
#include "views/ranges.h"

enum counter {
    MISPREDICTS,
    COUNT,
    TIMED_HITS,
    TIMED_MISSES,
    CYCLES_AFTER_HITS,
    CYCLES_AFTER_MISSES,
    TRAITS,
    COUNTERS,
};

enum {
    SHARE_COLUMN,
    MISPREDICTS_COLUMN,
    COUNT_COLUMN,
    RATE_COLUMN,
    PENALTY_COLUMN,
    LOST_COLUMN,
    BRANCH_COLUMNS
};

static const struct column_spec columns[BRANCH_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},
    {"mispredicts", "Mispred", COLUMN_COUNT},
    {"count", "Count", COLUMN_COUNT},
    {"mispredict_rate", "Rate", COLUMN_PERCENT},
    {"penalty", "Penalty", COLUMN_REAL, COLUMN_OPTIONAL},
    {"lost_cycles", NULL, COLUMN_COUNT},
};

static void *create(const struct view_setup *setup)
{
    return tally_new(setup, BRANCH_KEY_WORDS, COUNTERS);
}

static void count(u64 *counters, u64 flags, u64 times, u64 mispredicts)
{
    counters[COUNT] += times;
    counters[MISPREDICTS] += mispredicts;
    counters[TRAITS] |= branch_traits(flags);
}

static void add_batch(struct hashmap *map, struct locator *locator, const struct sample *sample,
                      u32 begin)
{
    const struct branch_stack *stack = &sample->branches;
    struct key_batch batch;
    u32 entries[KEY_BATCH];
    batch.count = 0;
    for (u32 i = begin; i < MIN(begin + KEY_BATCH, stack->count); i++) {
        if (branch_is_padding(&stack->entries[i]))
            continue;
        locate_branch_key(batch.keys[batch.count], locator, sample->event, &stack->entries[i],
                          branch_flags(stack, i));
        entries[batch.count++] = i;
    }
    put_key_batch(map, &batch, COUNTERS);
    for (size_t n = 0; n < batch.count; n++) {
        u32 i = entries[n];
        u64 flags = branch_flags(stack, i), missed = flags & BRANCH_MISPREDICTED,
            *counters = batch.counters[n];
        u64 cycles = i && stack_is_history(stack) ? branch_cycles(branch_flags(stack, i - 1)) : 0;
        count(counters, flags, 1, missed);
        counters[TIMED_HITS + missed] += cycles != 0;
        counters[CYCLES_AFTER_HITS + missed] += cycles;
    }
}

static void add(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct hashmap *map = &((struct tally *)state)->counters;
    if (sample->kind != KIND_EDGE) {
        locator_enter(&worker->locator, sample);
        for (u32 begin = 0; begin < sample->branches.count; begin += KEY_BATCH)
            add_batch(map, &worker->locator, sample, begin);
    } else if (!sample->edge->is_range) {
        const struct edge *edge = sample->edge;
        u64 key[BRANCH_KEY_WORDS];
        make_branch_key(key, sample->event, edge->from, edge->to, edge->flags);
        count(hashmap_put(map, key), edge->flags, edge->count, edge->mispredicts);
    }
}

static void combine(u64 *into, u64 *from)
{
    for (size_t i = 0; i < TRAITS; i++)
        into[i] += from[i];
    into[TRAITS] |= from[TRAITS];
}

static void merge(void *into, void *from)
{
    hashmap_merge(&((struct tally *)into)->counters, &((struct tally *)from)->counters, combine);
}

static void add_row(const struct tally *tally, struct table *table, const u64 *key,
                    const u64 *counters)
{
    size_t row =
        add_branch_row(table, BRANCH_COLUMNS, tally->setup->catalog, key, counters[TRAITS]);
    table_set(table, row, MISPREDICTS_COLUMN, counters[MISPREDICTS]);
    table_set(table, row, COUNT_COLUMN, counters[COUNT]);
    table_set_ratio(table, row, RATE_COLUMN, counters[MISPREDICTS], counters[COUNT]);
    if (!counters[TIMED_HITS] || !counters[TIMED_MISSES])
        return;
    double penalty = (double)counters[CYCLES_AFTER_MISSES] / (double)counters[TIMED_MISSES] -
                     (double)counters[CYCLES_AFTER_HITS] / (double)counters[TIMED_HITS];
    table_set_real(table, row, PENALTY_COLUMN, penalty);
    table_set(table, row, LOST_COLUMN,
              (u64)MIN(MAX(penalty, 0) * (double)counters[MISPREDICTS], 1e19));
}

static bool finish(void *state, struct table *table)
{
    const struct tally *all = state;
    table_add_columns(table, columns, BRANCH_COLUMNS);
    add_branch_columns(table);
    table->weight = table->observations = MISPREDICTS_COLUMN;
    table->share = SHARE_COLUMN;

    CLEANUP(tally_release) struct tally missed;
    tally_init(&missed, all->setup, BRANCH_KEY_WORDS, COUNTERS);
    u64 traits = 0;
    hashmap_each (slot, &all->counters) {
        u64 *counters = slot + BRANCH_KEY_WORDS;
        traits |= counters[TRAITS];
        if (counters[MISPREDICTS])
            combine(hashmap_put(&missed.counters, slot), counters);
    }
    tally_rows(&missed, table, add_row);
    if (!missed.counters.count && (traits & TRAIT_HAS_PREDICTION))
        table->remark = "No recorded branch was mispredicted.";
    return traits & TRAIT_HAS_PREDICTION;
}

const struct view mispredicts_view = {
    .name = "mispredicts",
    .title = "Most mispredicted branches",
    .kinds = KINDS_WITH_BRANCHES,
    .needs = HAS_BRANCHES,
    .suits = HAS_PREDICTIONS,
    .lack = "branch records that say whether the branch was predicted",
    .remedy = BRANCH_REMEDY,
    .filters_rows = true,
    .summary_rank = 80,
    .create = create,
    .add = add,
    .merge = merge,
    .finish = finish,
    .destroy = tally_destroy,
};
