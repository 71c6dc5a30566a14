/*
 * The branches that were mispredicted most often. The pipeline refills while the next block runs,
 * so where there are cycle counts, that block's time after a miss and after a hit gives the cost.
 */
#include "views/branch_counts.h"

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
    return branch_counts_new(setup, true);
}

static double mean_cycles(const u64 *counters, bool missed)
{
    return (double)counters[BRANCH_CYCLES + missed] / (double)counters[BRANCH_TIMED + missed];
}

/* A row's counters are its weight, and where its branch's own counters are. */
static void add_row(const struct tally *tally, struct table *table, const u64 *key,
                    const u64 *ranked)
{
    const u64 *counters = (const u64 *)(uintptr_t)ranked[1];
    size_t row =
        add_branch_row(table, BRANCH_COLUMNS, tally->setup->catalog, key, counters[BRANCH_TRAITS]);
    table_set(table, row, MISPREDICTS_COLUMN, counters[BRANCH_MISPREDICTS]);
    table_set(table, row, COUNT_COLUMN, counters[BRANCH_COUNT]);
    table_set_ratio(table, row, RATE_COLUMN, counters[BRANCH_MISPREDICTS], counters[BRANCH_COUNT]);
    if (!counters[BRANCH_TIMED] || !counters[BRANCH_TIMED + 1])
        return;
    double penalty = mean_cycles(counters, true) - mean_cycles(counters, false);
    table_set_real(table, row, PENALTY_COLUMN, penalty);
    table_set(table, row, LOST_COLUMN,
              (u64)MIN(MAX(penalty, 0) * (double)counters[BRANCH_MISPREDICTS], 1e19));
}

static bool finish(void *state, struct table *table)
{
    const struct tally *all = branch_counts_finish(state);
    table_add_columns(table, columns, BRANCH_COLUMNS);
    add_branch_columns(table);
    table->weight = table->observations = MISPREDICTS_COLUMN;
    table->share = SHARE_COLUMN;

    CLEANUP(tally_release) struct tally missed;
    tally_init(&missed, all->setup, BRANCH_KEY_WORDS, 2);
    u64 traits = 0;
    hashmap_each (slot, &all->counters) {
        u64 *counters = slot + BRANCH_KEY_WORDS;
        traits |= counters[BRANCH_TRAITS];
        if (counters[BRANCH_MISPREDICTS])
            memcpy(hashmap_put(&missed.counters, slot),
                   (u64[]){counters[BRANCH_MISPREDICTS], (uintptr_t)counters}, 2 * sizeof(u64));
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
    .add = branch_counts_add,
    .merge = branch_counts_merge,
    .finish = finish,
    .destroy = branch_counts_destroy,
};
