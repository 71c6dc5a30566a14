/* Every branch, with how often it was recorded and how often mispredicted. */
#include "views/branch_keys.h"

enum counter {
    COUNT,
    MISPREDICTS,
    TRAITS,
    COUNTERS
};
enum {
    SLOT_WORDS = BRANCH_KEY_WORDS + COUNTERS,
    BATCH = 64
};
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

struct pending_branch {
    u64 key[BRANCH_KEY_WORDS];
    u64 flags;
    size_t home;
};

static void *create(const struct view_setup *setup)
{
    return tally_new(setup, BRANCH_KEY_WORDS, COUNTERS);
}

/* This is the hottest loop of the program. Two passes let the table's cache misses overlap. */
static void add_batch(struct hashmap *map, struct locator *locator, const struct sample *sample,
                      u32 begin, u32 end)
{
    struct pending_branch batch[BATCH], *last = batch;
    hashmap_reserve(map, BATCH);
    for (u32 i = begin; i < end; i++) {
        const struct branch *branch = &sample->branches.entries[i];
        if (UNLIKELY(branch_is_padding(branch)))
            continue;
        last->flags = branch_flags(&sample->branches, i);
        locate_branch_key(last->key, locator, sample->event, branch, last->flags);
        last->home = hashmap_home(map, last->key, BRANCH_KEY_WORDS, SLOT_WORDS);
        last++;
    }
    for (const struct pending_branch *branch = batch; branch < last; branch++) {
        u64 *counters =
            hashmap_put_at(map, branch->home, branch->key, BRANCH_KEY_WORDS, SLOT_WORDS);
        counters[COUNT]++;
        counters[MISPREDICTS] += branch->flags & BRANCH_MISPREDICTED;
        counters[TRAITS] |= branch_traits(branch->flags);
    }
}

static void add_edge(struct hashmap *map, u32 event, const struct edge *edge)
{
    u64 key[BRANCH_KEY_WORDS];
    make_branch_key(key, event, edge->from, edge->to, edge->flags);
    u64 *counters = hashmap_put(map, key);
    counters[COUNT] += edge->count;
    counters[MISPREDICTS] += edge->mispredicts;
    counters[TRAITS] |= branch_traits(edge->flags);
}

static void add(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct hashmap *map = &((struct tally *)state)->counters;
    if (sample->kind == KIND_EDGE) {
        if (!sample->edge->is_range)
            add_edge(map, sample->event, sample->edge);
        return;
    }
    locator_enter(&worker->locator, sample);
    for (u32 begin = 0; begin < sample->branches.count; begin += BATCH)
        add_batch(map, &worker->locator, sample, begin, MIN(begin + BATCH, sample->branches.count));
}

static void combine(u64 *into, u64 *from)
{
    into[COUNT] += from[COUNT];
    into[MISPREDICTS] += from[MISPREDICTS];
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
    table_set(table, row, COUNT_COLUMN, counters[COUNT]);
    if (counters[TRAITS] & TRAIT_HAS_PREDICTION) {
        table_set(table, row, MISPREDICTS_COLUMN, counters[MISPREDICTS]);
        table_set_ratio(table, row, RATE_COLUMN, counters[MISPREDICTS], counters[COUNT]);
    }
}

static bool finish(void *state, struct table *table)
{
    const struct tally *tally = state;
    table_add_columns(table, columns, BRANCH_COLUMNS);
    add_branch_columns(table);
    table->weight = table->observations = COUNT_COLUMN;
    table->share = SHARE_COLUMN;
    tally_rows(tally, table, add_row);
    return tally->counters.count;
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
    .destroy = tally_destroy,
};
