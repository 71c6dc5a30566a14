/* Instruction fetches: which caches and TLBs they missed, and how long they took. */
#include "columns/accesses.h"
#include "columns/groups.h"
#include "table/leaders.h"
#include "views/view.h"

enum {
    QUESTIONS = 7
};

enum {
    SHARE_COLUMN,
    SAMPLES_COLUMN,
    QUESTION_COLUMNS,
    LATENCY_COLUMN = QUESTION_COLUMNS + QUESTIONS * RATE_COLUMNS,
    GROUP_COLUMNS = LATENCY_COLUMN + LATENCY_COLUMNS,
};

static const struct column_spec columns[LATENCY_COLUMN] = {
    {"share", "Share", COLUMN_PERCENT},
    {"samples", "Samples", COLUMN_COUNT},
    {"completed", NULL, COLUMN_COUNT},
    {"completed_rate", NULL, COLUMN_PERCENT},
    {"icache_misses", NULL, COLUMN_COUNT},
    {"icache_miss_rate", "IC miss", COLUMN_PERCENT},
    {"op_cache_misses", NULL, COLUMN_COUNT},
    {"op_cache_miss_rate", "OC miss", COLUMN_PERCENT, COLUMN_OPTIONAL},
    {"l2_misses", NULL, COLUMN_COUNT},
    {"l2_miss_rate", "L2 miss", COLUMN_PERCENT, COLUMN_OPTIONAL},
    {"l3_misses", NULL, COLUMN_COUNT},
    {"l3_miss_rate", NULL, COLUMN_PERCENT},
    {"itlb_misses", NULL, COLUMN_COUNT},
    {"itlb_miss_rate", "ITLB miss", COLUMN_PERCENT},
    {"itlb_walks", NULL, COLUMN_COUNT},
    {"itlb_walk_rate", NULL, COLUMN_PERCENT},
};

static void request(struct view_run *run)
{
    view_consume(run, &fetch_consumer, NULL);
}

static void set_counts(struct table *table, size_t row, const struct fetch_counts *counts)
{
    const struct answers *questions[QUESTIONS] = {
        &counts->completed, &counts->cache_miss, &counts->op_cache_miss, &counts->l2_miss,
        &counts->l3_miss,   &counts->tlb_miss,   &counts->tlb_walk,
    };
    table_set(table, row, SAMPLES_COLUMN, counts->all.samples);
    for (size_t i = 0; i < QUESTIONS; i++)
        set_rate(table, row, QUESTION_COLUMNS + i * RATE_COLUMNS, questions[i]);
    set_latencies(table, row, LATENCY_COLUMN, counts->all.latencies);
}

static bool finish(struct view_run *run, struct table *table)
{
    table_add_columns(table, columns, LATENCY_COLUMN);
    add_latency_columns(table);
    add_group_columns(table, &run->grouping);
    table->weight = table->observations = SAMPLES_COLUMN;
    table->share = SHARE_COLUMN;
    remark(&table->notes,
           "IC is the instruction cache and OC the op cache. Latencies are in cycles.");

    const struct groups *groups = consumer_result(&run->consumer);
    AUTO_LEADERS leaders = leaders_start(table, run->shown);
    groups_each (key, groups) {
        const struct fetch_counts *counts = groups_value(groups, key);
        if (leaders_admit(&leaders, group_event(key), counts->all.samples, counts->all.samples))
            set_counts(table,
                       add_group_row(table, GROUP_COLUMNS, &run->grouping, run->symbols, key),
                       counts);
    }
    return table->rows.count;
}

const struct view fetch_view = {
    .name = "fetch",
    .title = "Instruction fetches",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_FETCH,
    .lack = "sampled instruction fetches",
    .remedy = "perf record -a --raw-samples -e ibs_fetch/rand_en=1/ -- COMMAND",
    .summary_rank = 45,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE,
    .default_group = "function",
    .request = request,
    .finish = finish,
};
