/* Where the time went, by privilege level: user, kernel, hypervisor or guest. */
#include "views/tally.h"

enum counter {
    WEIGHT,
    SAMPLES,
    COUNTERS
};
enum {
    SHARE_COLUMN,
    SAMPLES_COLUMN,
    PERIOD_COLUMN,
    GROUP_COLUMNS
};

static const struct column_spec columns[GROUP_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},
    {"samples", "Samples", COLUMN_COUNT},
    {"period", NULL, COLUMN_COUNT},
};

static void *create(const struct view_setup *setup)
{
    return tally_new(setup, grouping_words(&setup->grouping), COUNTERS);
}

static void add(void *state, struct scan_worker *worker, const struct sample *sample)
{
    u64 *counters = tally_group(state, worker, sample);
    counters[WEIGHT] += sample_weight(sample);
    counters[SAMPLES]++;
}

static void add_row(const struct tally *tally, struct table *table, const u64 *key,
                    const u64 *counters)
{
    const struct view_setup *setup = tally->setup;
    size_t row = add_group_row(table, GROUP_COLUMNS, &setup->grouping, setup->catalog, key);
    table_set(table, row, SAMPLES_COLUMN, counters[SAMPLES]);
    table_set(table, row, PERIOD_COLUMN, counters[WEIGHT]);
}

static bool finish(void *state, struct table *table)
{
    const struct tally *tally = state;
    table_add_columns(table, columns, GROUP_COLUMNS);
    add_group_columns(table, &tally->setup->grouping);
    table->weight = PERIOD_COLUMN;
    table->observations = SAMPLES_COLUMN;
    table->share = SHARE_COLUMN;
    tally_rows(tally, table, add_row);
    return table->columns.items[table_find_column(table, "mode")].cells;
}

const struct view modes_view = {
    .name = "modes",
    .title = "Samples by privilege level",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_EVENT,
    .suits = HAS_MODE,
    .lack = "samples that say in which mode they were taken",
    .remedy = "perf record -- COMMAND",
    .summary_rank = 90,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE,
    .fixed_group_keys = GROUP_KEYS(GROUP_MODE),
    .create = create,
    .add = add,
    .merge = tally_merge,
    .finish = finish,
    .destroy = tally_destroy,
};
