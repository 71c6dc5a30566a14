/* Every branch, with how often it was recorded and how often mispredicted. */
#include "views/branch_cache.h"

enum {
    SHARE_COLUMN,
    COUNT_COLUMN,
    MISPREDICTS_COLUMN,
    RATE_COLUMN,
    BRANCH_COLUMNS
};

static const struct column_spec columns[BRANCH_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},
    {"count", "Count", COLUMN_COUNT},
    {"mispredicts", "Mispred", COLUMN_COUNT},
    {"mispredict_rate", "Rate", COLUMN_PERCENT},
};

struct branches {
    struct tally tally;
    struct branch_cache *cache;
};

static void *create(const struct view_setup *setup)
{
    struct branches *state = NEW(struct branches);
    tally_init(&state->tally, setup, BRANCH_KEY_WORDS, BRANCH_COUNTERS);
    state->cache = branch_cache_new();
    return state;
}

static void add(void *opaque, struct scan_worker *worker, const struct sample *sample)
{
    struct branches *state = opaque;
    if (sample->kind != KIND_EDGE) {
        branch_cache_add(state->cache, &state->tally.counters, &worker->locator, sample);
    } else if (!sample->edge->is_range) {
        const struct edge *edge = sample->edge;
        u64 key[BRANCH_KEY_WORDS];
        make_branch_key(key, sample->event, edge->from, edge->to, edge->flags);
        count_branches(hashmap_put(&state->tally.counters, key), edge->flags, edge->count,
                       edge->mispredicts);
    }
}

static void combine(u64 *into, u64 *from)
{
    into[BRANCH_COUNT] += from[BRANCH_COUNT];
    into[BRANCH_MISPREDICTS] += from[BRANCH_MISPREDICTS];
    into[BRANCH_TRAITS] |= from[BRANCH_TRAITS];
}

static void merge(void *opaque, void *other)
{
    struct branches *into = opaque, *from = other;
    branch_cache_drain(from->cache, &into->tally.counters);
    hashmap_merge(&into->tally.counters, &from->tally.counters, combine);
}

static void add_row(const struct tally *tally, struct table *table, const u64 *key,
                    const u64 *counters)
{
    size_t row =
        add_branch_row(table, BRANCH_COLUMNS, tally->setup->catalog, key, counters[BRANCH_TRAITS]);
    table_set(table, row, COUNT_COLUMN, counters[BRANCH_COUNT]);
    if (counters[BRANCH_TRAITS] & TRAIT_HAS_PREDICTION) {
        table_set(table, row, MISPREDICTS_COLUMN, counters[BRANCH_MISPREDICTS]);
        table_set_ratio(table, row, RATE_COLUMN, counters[BRANCH_MISPREDICTS],
                        counters[BRANCH_COUNT]);
    }
}

static bool finish(void *state, struct table *table)
{
    struct tally *tally = state;
    branch_cache_drain(((struct branches *)state)->cache, &tally->counters);
    table_add_columns(table, columns, BRANCH_COLUMNS);
    add_branch_columns(table);
    table->weight = table->observations = COUNT_COLUMN;
    table->share = SHARE_COLUMN;
    tally_rows(tally, table, add_row);
    return tally->counters.count;
}

static void destroy(void *state)
{
    branch_cache_free(((struct branches *)state)->cache);
    tally_destroy(state);
}

const struct view branches_view = {
    .name = "branches",
    .title = "Hottest branches",
    .kinds = KINDS_WITH_BRANCHES,
    .needs = HAS_BRANCHES,
    .lack = "branch records",
    .remedy = BRANCH_REMEDY,
    .filters_rows = true,
    .summary_rank = 70,
    .create = create,
    .add = add,
    .merge = merge,
    .finish = finish,
    .destroy = destroy,
};
