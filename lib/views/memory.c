/* Loads and stores: where their data came from, how often they missed, and how long they took. */
#include "columns/accesses.h"
#include "columns/groups.h"
#include "table/leaders.h"
#include "views/view.h"

enum {
    COST_COLUMN,
    RANK_COLUMN,
    SHARE_COLUMN,
    SAMPLES_COLUMN,
    LOADS_COLUMN,
    STORES_COLUMN,
    CONTENDED_COLUMN,
    L1_MISS_COLUMN,
    TLB_MISS_COLUMN = L1_MISS_COLUMN + RATE_COLUMNS,
    TLB_WALK_COLUMN = TLB_MISS_COLUMN + RATE_COLUMNS,
    LATENCY_COLUMN = TLB_WALK_COLUMN + RATE_COLUMNS,
    MAIN_SOURCE_COLUMN = LATENCY_COLUMN + LATENCY_COLUMNS,
    LEVEL_COLUMNS,
    GROUP_COLUMNS = LEVEL_COLUMNS + LEVEL_COUNT,
};

static const struct column_spec columns[LATENCY_COLUMN] = {
    {"latency_share", "Cost", COLUMN_PERCENT, COLUMN_ADDED},
    {"rank", NULL, COLUMN_COUNT, COLUMN_NO_DATA},
    {"share", "Share", COLUMN_PERCENT},
    {"samples", "Samples", COLUMN_COUNT},
    {"loads", "Loads", COLUMN_COUNT, COLUMN_OPTIONAL},
    {"stores", "Stores", COLUMN_COUNT, COLUMN_OPTIONAL},
    {"contended", NULL, COLUMN_COUNT, COLUMN_ADDED},
    {"l1_misses", NULL, COLUMN_COUNT},
    {"l1_miss_rate", "L1 miss", COLUMN_PERCENT},
    {"tlb_misses", NULL, COLUMN_COUNT},
    {"tlb_miss_rate", NULL, COLUMN_PERCENT},
    {"tlb_walks", NULL, COLUMN_COUNT},
    {"tlb_walk_rate", "TLB walk", COLUMN_PERCENT, COLUMN_OPTIONAL},
};

static const char *const level_columns[LEVEL_COUNT] = {
    "from_unknown", "from_l1",          "from_fill_buffer", "from_l2",
    "from_l3",      "from_l4",          "from_peer_cache",  "from_remote_cache",
    "from_dram",    "from_remote_dram", "from_pmem",        "from_cxl",
    "from_io",      "from_uncached",    "from_l0",          "from_memory_side_cache",
};

static void request(struct view_run *run)
{
    bool takes_addresses = (run->grouping.keys & GROUP_KEYS_OF_DATA) &&
                           !is_first_revision(symbols_catalog(run->symbols));
    view_consume(run, takes_addresses ? &data_consumer : &memory_consumer, NULL);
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
        if (level != LEVEL_L1 && level != LEVEL_L0 && levels[level] >= levels[busiest])
            busiest = level;
    }
    if (levels[busiest])
        table_set_text(table, row, MAIN_SOURCE_COLUMN, memory_level_name(busiest));
}

static void set_counts(struct table *table, size_t row, const struct memory_counts *counts)
{
    table_set(table, row, SAMPLES_COLUMN, counts->all.samples);
    if (counts->loads || counts->stores) {
        table_set(table, row, LOADS_COLUMN, counts->loads);
        table_set(table, row, STORES_COLUMN, counts->stores);
    }
    if (counts->contended)
        table_set(table, row, CONTENDED_COLUMN, counts->contended);
    set_rate(table, row, L1_MISS_COLUMN, &counts->l1_miss);
    /* Intel reports a hit "in L1 or L2", so only its misses answer, and their rate is always 100%.
     */
    if (counts->tlb_miss.counts[ANSWER_UNKNOWN] <= counts->tlb_walk.counts[ANSWER_UNKNOWN])
        set_rate(table, row, TLB_MISS_COLUMN, &counts->tlb_miss);
    set_rate(table, row, TLB_WALK_COLUMN, &counts->tlb_walk);
    set_latencies(table, row, LATENCY_COLUMN, counts->all.latencies);
    set_levels(table, row, counts->levels, counts->all.samples);
}

struct event_sums {
    u64 samples, latency, contended;
};

static u64 latency_of(const struct memory_counts *counts)
{
    return counts->all.latencies ? counts->all.latencies->sum : 0;
}

static struct event_sums *sum_events(const struct groups *groups, size_t events)
{
    struct event_sums *sums = xcalloc(events, sizeof *sums);
    groups_each (key, groups) {
        const struct memory_counts *counts = groups_value(groups, key);
        struct event_sums *sum = &sums[group_event(key)];
        sum->samples += counts->all.samples;
        sum->latency = add_saturating(sum->latency, latency_of(counts));
        sum->contended += counts->contended;
    }
    return sums;
}

/* People see the rows that cost the most first. Each sample counts a cycle too, which orders the
 * rows that were not timed. */
static void add_rows(const struct view_run *run, struct table *table, const struct groups *groups,
                     const struct event_sums *sums)
{
    AUTO_LEADERS leaders = leaders_start(table, run->shown);
    groups_each (key, groups) {
        const struct memory_counts *counts = groups_value(groups, key);
        const struct event_sums *sum = &sums[group_event(key)];
        u64 samples = counts->all.samples;
        u64 rank = run->is_for_people ? add_saturating(latency_of(counts), samples) : samples;
        if (!leaders_admit(&leaders, group_event(key), rank, samples))
            continue;
        size_t row = add_group_row(table, GROUP_COLUMNS, &run->grouping, run->symbols, key);
        set_counts(table, row, counts);
        table_set(table, row, RANK_COLUMN, rank);
        if (!run->is_for_people || !sum->latency)
            table_set_ratio(table, row, SHARE_COLUMN, samples, sum->samples);
        if (counts->all.latencies)
            table_set_ratio(table, row, COST_COLUMN, latency_of(counts), sum->latency);
    }
}

static void remark_on_sums(const struct view_run *run, struct table *table,
                           const struct event_sums *sums)
{
    struct event_sums all = {0};
    for (size_t event = 0; event < table->events.count; event++) {
        all.latency |= sums[event].latency;
        all.contended += sums[event].contended;
    }
    if (all.latency || !run->is_for_people)
        remark(&table->notes, "Latencies are in cycles, of the accesses that the hardware timed.");
    if (all.latency && run->is_for_people)
        remark(&table->notes, "Cost is the share of their total.");
    if (run->is_for_people)
        remark_count(&table->notes, "Loads that took their line from another core", all.contended,
                     "; see --view sharing.");
}

static bool finish(struct view_run *run, struct table *table)
{
    bool by_level = run->grouping.keys & GROUP_KEYS(GROUP_LEVEL);
    table_add_columns(table, columns, LATENCY_COLUMN);
    add_latency_columns(table);
    table->columns.items[table_find_column(table, "total_latency")].spec.title = "Total";
    table->columns.items[table_find_column(table, "p50_latency")].spec.title = NULL;
    table_add_column(table, (struct column_spec){"miss_source", by_level ? NULL : "Misses to",
                                                 COLUMN_TEXT, COLUMN_OPTIONAL});
    for (enum memory_level level = 0; level < LEVEL_COUNT; level++)
        table_add_column(table, (struct column_spec){level_columns[level], NULL, COLUMN_COUNT,
                                                     level >= LEVEL_L0 ? COLUMN_ADDED : 0});
    add_group_columns(table, &run->grouping);
    table->weight = run->is_for_people ? RANK_COLUMN : SAMPLES_COLUMN;
    table->observations = SAMPLES_COLUMN;

    const struct groups *groups = consumer_result(&run->consumer);
    AUTO_FREE struct event_sums *sums = sum_events(groups, table->events.count);
    add_rows(run, table, groups, sums);
    remark_on_sums(run, table, sums);
    return table->rows.count;
}

const struct view memory_view = {
    .name = "memory",
    .title = "Memory accesses",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_MEMORY,
    .lack = "sampled loads or stores (page faults need --by data, page or cacheline)",
    .remedy = "perf mem record -- COMMAND",
    .summary_rank = 40,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE | GROUP_KEYS_OF_DATA | GROUP_KEYS(GROUP_LEVEL),
    .default_group = "function",
    .request = request,
    .finish = finish,
};
