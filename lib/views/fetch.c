/* Instruction fetches: which caches and TLBs they missed, and how long they took. */
#include "views/access_tally.h"

enum question {
    COMPLETED,
    CACHE_MISS,
    OP_CACHE_MISS,
    L2_MISS,
    L3_MISS,
    TLB_MISS,
    TLB_WALK,
    QUESTIONS
};

enum {
    COUNTERS = ACCESS_COUNTERS + QUESTIONS * ANSWER_COUNTERS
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

static size_t answers_to(size_t question)
{
    return ACCESS_COUNTERS + question * ANSWER_COUNTERS;
}

static void *create(const struct view_setup *setup)
{
    return access_tally_new(setup, COUNTERS);
}

static void add(void *state, struct scan_worker *worker, const struct sample *sample)
{
    const struct fetch_access *fetch = sample->fetch;
    const enum answer answers[QUESTIONS] = {
        fetch->completed, fetch->cache_miss, fetch->op_cache_miss, fetch->l2_miss,
        fetch->l3_miss,   fetch->tlb_miss,   fetch->tlb_walk,
    };
    struct access_marks marks = {.has_latency = true, .latency = fetch->latency};
    for (size_t question = 0; question < QUESTIONS; question++)
        marks.counters[question] = (u8)(answers_to(question) + answers[question]);
    access_tally_add(state, worker, sample, marks);
}

static void add_row(const struct tally *tally, struct table *table, const u64 *key,
                    const u64 *counters)
{
    const struct view_setup *setup = tally->setup;
    size_t row = add_group_row(table, GROUP_COLUMNS, &setup->grouping, setup->catalog, key);
    table_set(table, row, SAMPLES_COLUMN, counters[ACCESS_SAMPLES]);
    for (size_t question = 0; question < QUESTIONS; question++)
        set_rate(table, row, QUESTION_COLUMNS + question * RATE_COLUMNS,
                 &counters[answers_to(question)]);
    set_latencies(table, row, LATENCY_COLUMN, counters);
}

static bool finish(void *state, struct table *table)
{
    const struct tally *tally = access_tally_settle(state);
    table_add_columns(table, columns, LATENCY_COLUMN);
    add_latency_columns(table);
    add_group_columns(table, &tally->setup->grouping);
    table->weight = table->observations = SAMPLES_COLUMN;
    table->share = SHARE_COLUMN;
    table->remark = "IC is the instruction cache and OC the op cache. Latencies are in cycles.";
    tally_rows(tally, table, add_row);
    return tally->counters.count;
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
    .create = create,
    .add = add,
    .merge = access_tally_merge,
    .finish = finish,
    .destroy = access_tally_destroy,
};
