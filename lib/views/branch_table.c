#include "views/branch_table.h"

#include "aggregate/timed_branches.h"
#include "columns/groups.h"
#include "views/branch_arcs.h"

static bool is_by_time(const struct view_run *run)
{
    return run->grouping.keys & GROUP_KEYS(GROUP_TIME);
}

void request_branches(struct view_run *run, unsigned details)
{
    if (run->is_compared && !run->grouping.keys)
        details = 0;
    if (!is_by_time(run)) {
        edges_require(run->shared->edges, details | call_stack_details(run));
        return;
    }
    struct timed_branch_setup *setup = NEW(struct timed_branch_setup);
    *setup = (struct timed_branch_setup){{&run->grouping, run->symbols}, run->has_selection};
    view_consume(run, &timed_branches_consumer, setup);
}

/* Beside the true rate, the rate among taken branches would only mislead a reader. */
static void hide_recorded_rate(struct table *table, const struct branch_layout *layout)
{
    if (table->columns.items[layout->outcomes + OUTCOME_MISS_RATE].cells)
        table->columns.items[layout->mispredict_rate].spec.title = NULL;
}

/* A summary is narrow, and the share and the rates say much of what these columns would. */
static void make_room_for_lines(struct table *table, const struct branch_layout *layout)
{
    const size_t hidden[] = {layout->count, layout->mispredicts, table_find_column(table, "type")};
    for (size_t i = 0; i < ARRAY_SIZE(hidden); i++)
        table->columns.items[hidden[i]].spec.title = NULL;
}

struct branch_rows {
    const struct view_run *run;
    const struct table *table;
    const struct branch_layout *layout;
};

/*
 * Reading a large file's symbols takes one thread as long as the sweep takes all. A file that is
 * read can cause a warning, so only that of a row which is sure to be shown is read early.
 */
static void load_leading_file(void *context)
{
    const struct branch_rows *rows = context;
    const struct table *table = rows->table;
    u64 heaviest = 0;
    size_t leader = SIZE_MAX;
    for (size_t row = 0; rows->run->shown && row < table->rows.count; row++) {
        u64 weight = table_get(table, row, table->weight);
        if (weight >= heaviest)
            leader = weight > heaviest ? row : SIZE_MAX;
        heaviest = MAX(heaviest, weight);
    }
    if (leader != SIZE_MAX)
        (void)symbols_table(rows->run->symbols,
                            branch_row_source(table, leader, rows->layout->subject).module);
}

static void add_true_rates(const struct view_run *run, const struct leaders *leaders,
                           const struct branch_layout *layout)
{
    struct table *table = leaders->table;
    struct branch_sites sites = {0};
    for (size_t row = 0; row < table->rows.count; row++)
        if (leaders_may_show(leaders, row))
            vec_push(&sites.list,
                     (struct branch_site){table->rows.items[row],
                                          branch_row_source(table, row, layout->subject)});
    count_outcomes(&sites, run->shared->edges, &run->shared->totals.repeats,
                   &(struct chore){load_leading_file, &(struct branch_rows){run, table, layout}});
    for (size_t row = 0; row < table->rows.count; row++) {
        if (!leaders_may_show(leaders, row))
            continue;
        struct outcomes outcomes = *outcomes_at(&sites, table->rows.items[row],
                                                branch_row_source(table, row, layout->subject));
        /* Each target of an indirect branch has a rate of its own. */
        if (!outcomes.has_both_ways) {
            bool is_judged = table_has(table, row, layout->mispredicts);
            outcomes.judged = is_judged ? table_get(table, row, layout->count) : 0;
            outcomes.mispredicts = table_get(table, row, layout->mispredicts);
        }
        set_outcomes(table, row, layout->outcomes, &outcomes);
    }
    vec_free(&sites.list);
    hide_recorded_rate(table, layout);
    if (run->is_on_screen && table->columns.items[layout->outcomes + OUTCOME_EXECUTIONS].cells)
        make_room_for_lines(table, layout);
}

bool add_branch_rows(const struct view_run *run, struct table *table,
                     const struct branch_layout *layout,
                     void (*add_row)(void *filler, const struct branch_count *branch))
{
    if (run->may_use_arcs)
        return add_branch_arcs(run, table, layout);
    add_branch_columns(table);
    AUTO_LEADERS leaders = leaders_start(table, run->shown);
    struct branch_filler filler = {run->symbols, &leaders};
    edges_visit_branches(run->shared->edges, add_row, &filler);
    if (!run->is_compared)
        add_true_rates(run, &leaders, layout);
    if (filler.has_call_stacks)
        remark_on_call_stacks(table);
    return filler.has_predictions;
}

struct source_key {
    u64 event;
    struct place_key place;
};

struct sources {
    MAP(struct source_key, u64) counts;
    MAP(struct place_key, bool) chosen;
    struct branch_sites sites;
    u64 call_stack_entries;
};

static void add_source(void *context, const struct step *step, const struct step_counts *counts)
{
    struct sources *sources = context;
    if (step->flags & STEP_HAS_NO_BRANCH)
        return;
    *map_put(&sources->counts, {step->event, place_key(step->from)}) += counts->count;
    sources->call_stack_entries += step->flags & STEP_ON_CALL_STACK ? counts->count : 0;
}

static void choose_sources(const struct view_run *run, struct sources *sources)
{
    VEC(struct place) places = {0};
    map_each (source, &sources->counts)
        if (run->has_selection)
            vec_push(&places, key_place(source->key.place));
    if (places.count)
        places.count = run->choose_places(run->chosen_context, places.items, places.count);
    vec_each (place, &places)
        map_put(&sources->chosen, place_key(*place));
    vec_free(&places);
}

static void choose_sites(const struct view_run *run, struct sources *sources)
{
    choose_sources(run, sources);
    map_each (source, &sources->counts)
        if (!run->has_selection || map_get(&sources->chosen, source->key.place))
            vec_push(&sources->sites.list,
                     (struct branch_site){(u32)source->key.event, key_place(source->key.place)});
}

struct branch_group {
    u64 count;
    struct outcomes outcomes;
    double misses; /* the sites are sorted, so this sum is the same in every run */
};

static void add_to_group(struct groups *groups, const struct branch_site *site, u64 count)
{
    struct grouper *grouper = &groups->grouper;
    u64 key[MAX_GROUP_WORDS];
    grouper_key_of_code(grouper, grouper_code_at(grouper, site->place), &(u64){site->event}, key);
    struct branch_group *group = groups_put(groups, key);
    group->count += count;
    group->outcomes.taken += site->outcomes.taken;
    group->outcomes.not_taken += site->outcomes.not_taken;
    group->outcomes.judged += site->outcomes.judged;
    group->outcomes.mispredicts += site->outcomes.mispredicts;
    group->misses += outcomes_misses(&site->outcomes);
}

static void set_group(struct table *table, size_t row, const struct branch_layout *layout,
                      const struct branch_group *group)
{
    table_set(table, row, layout->count, group->count);
    set_outcomes(table, row, layout->outcomes, &group->outcomes);
    if (!group->outcomes.judged)
        return;
    table_set(table, row, layout->mispredicts, group->outcomes.mispredicts);
    table_set_ratio(table, row, layout->mispredict_rate, group->outcomes.mispredicts, group->count);
    if (group->outcomes.taken + group->outcomes.not_taken)
        set_miss_rate(table, row, layout->outcomes, group->misses);
}

/* These two return whether there were any branches at all. */
static bool group_edges(const struct view_run *run, struct sources *sources, struct groups *groups)
{
    edges_visit_steps(run->shared->edges, add_source, sources);
    choose_sites(run, sources);
    count_outcomes(&sources->sites, run->shared->edges, &run->shared->totals.repeats, NULL);
    vec_each (site, &sources->sites.list)
        add_to_group(groups, site,
                     *map_put(&sources->counts, {site->event, place_key(site->place)}));
    return map_count(&sources->counts);
}

static bool group_by_time(struct view_run *run, struct sources *sources, struct groups *groups)
{
    const struct groups *timed = consumer_result(&run->consumer);
    size_t words = groups->table.key_words;
    groups_each (key, timed)
        if (run->has_selection)
            map_put(&sources->counts, {0, {key[words], key[words + 1]}});
    choose_sources(run, sources);
    groups_each (key, timed) {
        if (run->has_selection && !map_get(&sources->chosen, {key[words], key[words + 1]}))
            continue;
        const struct timed_branches *counts = groups_value(timed, key);
        struct branch_group *group = groups_put(groups, key);
        group->count += counts->count;
        group->outcomes.judged += counts->judged;
        group->outcomes.mispredicts += counts->mispredicts;
    }
    sources->call_stack_entries = totals_sum(&run->shared->totals).call_stack_entries;
    return timed->table.count;
}

bool add_branch_groups(struct view_run *run, struct table *table,
                       const struct branch_layout *layout)
{
    add_group_columns(table, &run->grouping);
    struct sources sources = {0};
    CLEANUP(groups_free) struct groups groups;
    groups_init(&groups, &(struct group_setup){&run->grouping, run->symbols}, 0,
                sizeof(struct branch_group));
    bool has_branches = is_by_time(run) ? group_by_time(run, &sources, &groups)
                                        : group_edges(run, &sources, &groups);

    bool by_mispredicts = table->weight == layout->mispredicts;
    groups_each (key, &groups) {
        const struct branch_group *group = groups_value(&groups, key);
        if (!by_mispredicts || group->outcomes.mispredicts)
            set_group(table,
                      add_group_row(table, layout->subject, &run->grouping, run->symbols, key),
                      layout, group);
    }
    hide_recorded_rate(table, layout);
    if (sources.call_stack_entries)
        remark_on_call_stacks(table);
    bool is_fed = has_branches && (!by_mispredicts || (run->shared->totals.seen & HAS_PREDICTIONS));
    map_free(&sources.counts);
    map_free(&sources.chosen);
    vec_free(&sources.sites.list);
    return is_fed;
}
