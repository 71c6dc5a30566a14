/* Where the samples fell (self), and what was on the stack when they did (inclusive). */
#include "symbols/frames.h"
#include "views/tally.h"

/* LAST_SAMPLE keeps a recursive function from being counted twice in one stack. */
enum counter {
    WEIGHT,
    SAMPLES,
    INCLUSIVE_WEIGHT,
    INCLUSIVE_SAMPLES,
    LAST_SAMPLE,
    COUNTERS
};

enum {
    SHARE_COLUMN,
    INCLUSIVE_SHARE_COLUMN,
    SAMPLES_COLUMN,
    PERIOD_COLUMN,
    INCLUSIVE_SAMPLES_COLUMN,
    INCLUSIVE_PERIOD_COLUMN,
    GROUP_COLUMNS,
};

static const struct column_spec columns[GROUP_COLUMNS] = {
    {"share", "Self", COLUMN_PERCENT},         {"inclusive_share", "Inclusive", COLUMN_PERCENT},
    {"samples", "Samples", COLUMN_COUNT},      {"period", NULL, COLUMN_COUNT},
    {"inclusive_samples", NULL, COLUMN_COUNT}, {"inclusive_period", NULL, COLUMN_COUNT},
};

struct functions {
    struct tally tally;
    struct stack_walker *walker;
    u64 samples;
    bool has_stacks;
};

static void *create(const struct view_setup *setup)
{
    struct functions *state = NEW(struct functions);
    tally_init(&state->tally, setup, grouping_words(&setup->grouping), COUNTERS);
    state->walker = stack_walker_new(setup->symbols);
    return state;
}

static void include(const struct functions *state, u64 *counters, u64 weight)
{
    if (counters[LAST_SAMPLE] == state->samples)
        return;
    counters[LAST_SAMPLE] = state->samples;
    counters[INCLUSIVE_WEIGHT] += weight;
    counters[INCLUSIVE_SAMPLES]++;
}

static void add(void *opaque, struct scan_worker *worker, const struct sample *sample)
{
    struct functions *state = opaque;
    struct tally *tally = &state->tally;
    u64 weight = sample_weight(sample), *counters = tally_group(tally, worker, sample);
    state->samples++;
    counters[WEIGHT] += weight;
    counters[SAMPLES]++;
    include(state, counters, weight);
    if (!sample_has_stack(sample) || !(tally->grouper.keys & GROUP_KEYS_OF_CODE))
        return;
    state->has_stacks = true;
    struct frames frames = walk_stack(state->walker, worker, sample);
    for (size_t i = 0; i < frames.count; i++) {
        u64 key[MAX_GROUP_WORDS];
        grouper_key(&tally->grouper, worker, sample, frame_call_site(&frames.items[i]), key);
        include(state, hashmap_put(&tally->counters, key), weight);
    }
}

static void merge(void *into, void *from)
{
    ((struct functions *)into)->has_stacks |= ((struct functions *)from)->has_stacks;
    tally_merge(into, from);
}

static void add_row(const struct tally *tally, struct table *table, const u64 *key,
                    const u64 *counters)
{
    const struct view_setup *setup = tally->setup;
    size_t row = add_group_row(table, GROUP_COLUMNS, &setup->grouping, setup->catalog, key);
    table_set(table, row, SAMPLES_COLUMN, counters[SAMPLES]);
    table_set(table, row, PERIOD_COLUMN, counters[WEIGHT]);
    if (CONTAINER_OF(tally, const struct functions, tally)->has_stacks) {
        table_set(table, row, INCLUSIVE_SAMPLES_COLUMN, counters[INCLUSIVE_SAMPLES]);
        table_set(table, row, INCLUSIVE_PERIOD_COLUMN, counters[INCLUSIVE_WEIGHT]);
    }
}

static void set_inclusive_shares(const struct tally *tally, struct table *table)
{
    AUTO_FREE u64 *totals = xcalloc(table->events.count, sizeof *totals);
    hashmap_each (slot, &tally->counters)
        totals[key_event(slot)] += slot[tally->counters.key_words + WEIGHT];
    for (size_t row = 0; row < table->rows.count; row++)
        table_set_ratio(table, row, INCLUSIVE_SHARE_COLUMN,
                        table_get(table, row, INCLUSIVE_PERIOD_COLUMN),
                        totals[table->rows.items[row]]);
}

static bool finish(void *opaque, struct table *table)
{
    const struct functions *state = opaque;
    table_add_columns(table, columns, GROUP_COLUMNS);
    add_group_columns(table, &state->tally.setup->grouping);
    table->weight = PERIOD_COLUMN;
    table->observations = SAMPLES_COLUMN;
    table->share = SHARE_COLUMN;
    tally_rows(&state->tally, table, add_row);
    if (state->has_stacks)
        set_inclusive_shares(&state->tally, table);
    return true;
}

static void destroy(void *state)
{
    stack_walker_free(((struct functions *)state)->walker);
    tally_destroy(state);
}

const struct view functions_view = {
    .name = "functions",
    .title = "Hottest code",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_IP | HAS_PLACE,
    .lack = "samples with an instruction address",
    .remedy = "perf record -g -- COMMAND",
    .summary_rank = 60,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE,
    .default_group = "function",
    .create = create,
    .add = add,
    .merge = merge,
    .finish = finish,
    .destroy = destroy,
};
