/* Loads and stores: where their data came from, how often they missed, and how long they took. */
#include "views/access_tally.h"

enum counter {
    LOADS = ACCESS_COUNTERS,
    STORES,
    L1_MISS,
    TLB_MISS = L1_MISS + ANSWER_COUNTERS,
    TLB_WALK = TLB_MISS + ANSWER_COUNTERS,
    LEVELS = TLB_WALK + ANSWER_COUNTERS,
    COUNTERS = LEVELS + LEVEL_COUNT,
};

enum {
    SHARE_COLUMN,
    SAMPLES_COLUMN,
    LOADS_COLUMN,
    STORES_COLUMN,
    L1_MISS_COLUMN,
    TLB_MISS_COLUMN = L1_MISS_COLUMN + RATE_COLUMNS,
    TLB_WALK_COLUMN = TLB_MISS_COLUMN + RATE_COLUMNS,
    LATENCY_COLUMN = TLB_WALK_COLUMN + RATE_COLUMNS,
    MAIN_SOURCE_COLUMN = LATENCY_COLUMN + LATENCY_COLUMNS,
    LEVEL_COLUMNS,
    GROUP_COLUMNS = LEVEL_COLUMNS + LEVEL_COUNT,
};

static const struct column_spec columns[LATENCY_COLUMN] = {
    {"share", "Share", COLUMN_PERCENT},
    {"samples", "Samples", COLUMN_COUNT},
    {"loads", "Loads", COLUMN_COUNT, COLUMN_OPTIONAL},
    {"stores", "Stores", COLUMN_COUNT, COLUMN_OPTIONAL},
    {"l1_misses", NULL, COLUMN_COUNT},
    {"l1_miss_rate", "L1 miss", COLUMN_PERCENT},
    {"tlb_misses", NULL, COLUMN_COUNT},
    {"tlb_miss_rate", NULL, COLUMN_PERCENT},
    {"tlb_walks", NULL, COLUMN_COUNT},
    {"tlb_walk_rate", "TLB walk", COLUMN_PERCENT},
};

static const char *const level_columns[LEVEL_COUNT] = {
    "from_unknown", "from_l1",         "from_fill_buffer",  "from_l2",       "from_l3",
    "from_l4",      "from_peer_cache", "from_remote_cache", "from_dram",     "from_remote_dram",
    "from_pmem",    "from_cxl",        "from_io",           "from_uncached",
};

static void *create(const struct view_setup *setup)
{
    return access_tally_new(setup, COUNTERS);
}

static void add(void *state, struct scan_worker *worker, const struct sample *sample)
{
    const struct memory_access *access = sample->memory;
    struct access_marks marks = {{access->load ? LOADS : 0, access->store ? STORES : 0,
                                  (u8)(L1_MISS + access->l1_miss),
                                  (u8)(TLB_MISS + access->tlb_miss),
                                  (u8)(TLB_WALK + access->tlb_walk), (u8)(LEVELS + access->level)},
                                 access->has_latency,
                                 access->latency};
    access_tally_add(state, worker, sample, marks);
}

/* Text has no room for every level, so it names the one that served the most misses. */
static void set_levels(struct table *table, size_t row, const u64 *levels, u64 samples)
{
    table_set(table, row, LEVEL_COLUMNS + LEVEL_UNKNOWN, levels[LEVEL_UNKNOWN]);
    if (levels[LEVEL_UNKNOWN] == samples)
        return;
    enum memory_level busiest = LEVEL_FILL_BUFFER;
    for (enum memory_level level = LEVEL_L1; level < LEVEL_COUNT; level++) {
        table_set(table, row, LEVEL_COLUMNS + level, levels[level]);
        if (level != LEVEL_L1 && levels[level] >= levels[busiest])
            busiest = level;
    }
    if (levels[busiest])
        table_set_text(table, row, MAIN_SOURCE_COLUMN, memory_level_name(busiest));
}

static void add_row(const struct tally *tally, struct table *table, const u64 *key,
                    const u64 *counters)
{
    const struct view_setup *setup = tally->setup;
    size_t row = add_group_row(table, GROUP_COLUMNS, &setup->grouping, setup->catalog, key);
    table_set(table, row, SAMPLES_COLUMN, counters[ACCESS_SAMPLES]);
    if (counters[LOADS] || counters[STORES]) {
        table_set(table, row, LOADS_COLUMN, counters[LOADS]);
        table_set(table, row, STORES_COLUMN, counters[STORES]);
    }
    set_rate(table, row, L1_MISS_COLUMN, &counters[L1_MISS]);
    /* Intel reports a hit "in L1 or L2", so only its misses answer, and their rate is always 100%.
     */
    if (counters[TLB_MISS + ANSWER_UNKNOWN] <= counters[TLB_WALK + ANSWER_UNKNOWN])
        set_rate(table, row, TLB_MISS_COLUMN, &counters[TLB_MISS]);
    set_rate(table, row, TLB_WALK_COLUMN, &counters[TLB_WALK]);
    set_latencies(table, row, LATENCY_COLUMN, counters);
    set_levels(table, row, &counters[LEVELS], counters[ACCESS_SAMPLES]);
}

static bool finish(void *state, struct table *table)
{
    const struct tally *tally = access_tally_settle(state);
    bool by_level = tally->setup->grouping.keys & GROUP_KEYS(GROUP_LEVEL);
    table_add_columns(table, columns, LATENCY_COLUMN);
    add_latency_columns(table);
    table_add_column(table, (struct column_spec){"miss_source", by_level ? NULL : "Misses to",
                                                 COLUMN_TEXT, COLUMN_OPTIONAL});
    for (enum memory_level level = 0; level < LEVEL_COUNT; level++)
        table_add_column(table, (struct column_spec){level_columns[level], NULL, COLUMN_COUNT});
    add_group_columns(table, &tally->setup->grouping);
    table->weight = table->observations = SAMPLES_COLUMN;
    table->share = SHARE_COLUMN;
    table->remark = "Latencies are in cycles, of the accesses that the hardware timed.";
    tally_rows(tally, table, add_row);
    return tally->counters.count;
}

const struct view memory_view = {
    .name = "memory",
    .title = "Memory accesses",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_MEMORY,
    .lack = "sampled loads or stores",
    .remedy = "perf mem record -- COMMAND",
    .summary_rank = 40,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE | GROUP_KEYS_OF_DATA | GROUP_KEYS(GROUP_LEVEL),
    .default_group = "function",
    .create = create,
    .add = add,
    .merge = access_tally_merge,
    .finish = finish,
    .destroy = access_tally_destroy,
};
