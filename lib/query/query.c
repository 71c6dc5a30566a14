#include "query/query.h"

#include "columns/groups.h"
#include "query/arrangement.h"
#include "query/time_window.h"

const struct option_spec query_options[] = {
    {"by", "KEY,...", "break the rows down by these keys, such as dso, line, thread, cpu or time"},
    {"sort", "WORD,...", "columns to order by, or keys to break down by", 's'},
    {"interval", "TIME", "the length of each row of --by time, such as 10ms or 2s (default 100ms)"},
    {0},
};

struct running_view {
    const struct view *view;
    struct view_request request;
    struct view_run run;
    struct arrangement arrangement;
    bool is_settled, was_fed; /* of its own consumer, if it has one */
};

struct query {
    struct query_setup setup;
    struct code_filter *code_filter;
    struct aggregates shared;
    VEC(struct running_view *) views;
    u32 counted_kinds;
    u64 interval; /* 0 unless some view is by time */
    bool keeps_activity;
    enum symbol_scope scope;
};

struct query *query_new(const struct query_setup *setup)
{
    struct query *query = NEW(struct query);
    *query = (struct query){*setup, filter_of_code(setup->filter)};
    aggregates_init(&query->shared, setup->symbols, setup->unwinder, setup->jobs);
    return query;
}

void query_free(struct query *query)
{
    if (!query)
        return;
    vec_each (each, &query->views) {
        view_run_free((*each)->view, &(*each)->run);
        arrangement_free(&(*each)->arrangement);
        free(*each);
    }
    vec_free(&query->views);
    aggregates_free(&query->shared);
    free(query);
}

const struct view *find_view(const char *name, struct error *error)
{
    VEC(const char *) names = {0};
    const struct view *const *each = all_views;
    for (; *each && strcmp((*each)->name, name) != 0; each++)
        vec_push(&names, (*each)->name);
    if (!*each)
        explain_unknown_word(error, "view", span_of(name), names.items, names.count);
    vec_free(&names);
    return *each;
}

struct table *view_columns(const struct query_setup *setup, const struct view *view)
{
    return empty_table(view, (struct view_run){setup->symbols, setup->settings},
                       (struct grouping){0});
}

static bool is_chosen(const void *filter, struct function function)
{
    return code_filter_accepts_function(filter, function);
}

static size_t choose_places(void *filter, struct place *places, size_t count)
{
    code_filter_offer(filter, places, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (code_filter_accepts_place(filter, places[i]))
            places[kept++] = places[i];
    return kept;
}

bool query_add_view(struct query *query, const struct view *view, struct view_request request,
                    struct error *error)
{
    const struct query_setup *setup = &query->setup;
    struct running_view *running = NEW(struct running_view);
    *running = (struct running_view){view, request};
    struct view_run *run = &running->run;
    *run = (struct view_run){setup->symbols,
                             setup->settings,
                             setup->jobs,
                             &query->shared,
                             .is_implied = request.is_implied,
                             .is_compared = request.is_compared,
                             .is_for_people = request.audience != FOR_PROGRAMS,
                             .is_on_screen = request.audience == FOR_SCREEN,
                             .is_on_page = request.audience == FOR_PAGE,
                             .has_selection = code_filter_has_places(query->code_filter),
                             .chosen_context = query->code_filter,
                             .choose_places = choose_places};
    vec_push(&query->views, running);
    if ((view->check && !view->check(setup->settings, error)) ||
        !arrange_view(&running->arrangement, view, run, error))
        return false;

    run->grouping = running->arrangement.grouping;
    run->may_use_arcs = request.may_use_arcs && !run->has_selection &&
                        !running->arrangement.order.count &&
                        !running->arrangement.order_words.count;
    /* A view may leave out light rows only if nothing else decides which are shown. */
    query->interval = MAX(query->interval, running->arrangement.interval);
    if (view->orders_itself ||
        (!running->arrangement.order.count && !running->arrangement.interval &&
         !view->has_event_columns && !(view->filters_rows && run->has_selection)))
        run->shown = request.top;
    if (code_filter_has_symbols(query->code_filter))
        run->is_chosen = is_chosen;
    enum symbol_scope scope = view->matches_stacks && run->is_chosen ? SYMBOLS_OF_STACKS
                              : view->filters_rows                   ? SYMBOLS_LATER
                                                                     : SYMBOLS_OF_INSTRUCTIONS;
    query->scope = MAX(query->scope, scope);
    view->request(run);
    /* Unless a view is named, traces are compared by their branches, which the clock cannot blur.
     */
    query->shared.wants_traced_stacks &= !request.is_candidate;
    return true;
}

static int compare_ranks(const void *a, const void *b)
{
    return COMPARE((*(struct running_view *const *)a)->view->summary_rank,
                   (*(struct running_view *const *)b)->view->summary_rank);
}

bool query_add_summary_views(struct query *query, struct view_request request, struct error *error)
{
    request.is_implied = true;
    for (const struct view *const *each = all_views; *each; each++)
        if ((*each)->summary_rank && !query_add_view(query, *each, request, error))
            return false;
    vec_sort(&query->views, compare_ranks);
    if (request.audience != FOR_SCREEN)
        return true;
    query->keeps_activity = true;
    request.top = request.top ? (request.top + 1) / 2 : 0;
    for (const struct view *const *each = all_views; *each; each++)
        if ((*each)->is_screen_extra && !query_add_view(query, *each, request, error))
            return false;
    return true;
}

void query_count_kinds(struct query *query, u32 kinds)
{
    query->counted_kinds |= kinds;
}

/* NULL if a pipe can be counted batch by batch. */
static const char *why_whole(const struct query *query, const struct recording *recording)
{
    vec_each (each, &query->views) {
        const struct view_run *run = &(*each)->run;
        if (run->grouping.keys & GROUP_KEYS(GROUP_DATA))
            return "data is named by mappings that may follow its samples";
        u32 keys = run->grouping.keys & GROUP_KEYS_OF_TASKS;
        if (keys && !(keys & GROUP_KEYS(GROUP_COMM)))
            return "a thread is shown under the name that it had last";
        if ((*each)->view->scan_again && consumer_suits(run->consumer.type, recording))
            return "this view needs two passes";
    }
    return NULL;
}

void query_run(struct query *query, struct scan scan)
{
    const char *whole_because = why_whole(query, scan.recording);
    if (whole_because)
        recording_read_whole(scan.recording, whole_because);
    struct consumers consumers = {0};
    aggregates_enlist(&query->shared, &consumers);
    vec_each (each, &query->views) {
        struct view_run *run = &(*each)->run;
        if (run->consumer.states)
            vec_push(&consumers.list, &run->consumer);
        if (!run->instruction_set)
            run->instruction_set =
                instruction_set_for(scan.recording->machine, scan.recording->big_endian);
    }

    /* The totals count whatever is decoded anyway. */
    struct consumer_type counting = totals_consumer;
    counting.kinds |= query->counted_kinds;
    vec_each (consumer, &consumers.list)
        counting.kinds |=
            consumer_suits((*consumer)->type, scan.recording) ? (*consumer)->type->kinds : 0;
    CLEANUP(consumer_free) struct consumer totals;
    consumer_init(&totals, &counting, query->keeps_activity ? query : NULL, query->setup.jobs);
    vec_push(&consumers.list, &totals);

    scan.jobs = query->setup.jobs;
    if (query->interval)
        divide_into_intervals(&scan, query->interval);
    filter_join_waits(query->setup.filter, &query->shared.waits, &scan);
    filter_apply(query->setup.filter, &scan,
                 (counting.kinds & ~(KINDS(KIND_FLOW) | KINDS(KIND_EDGE))) |
                     aggregates_call_kinds(&query->shared, scan.recording),
                 query->scope);
    scan_last_samples(scan, consumers.list.items, consumers.list.count);
    vec_each (each, &query->views)
        if ((*each)->view->scan_again)
            (*each)->view->scan_again(&(*each)->run, &scan);
    aggregates_scan_calls(&query->shared, scan, filter_of_calls(query->setup.filter));
    totals_add_recording(&query->shared.totals, consumer_result(&totals), scan.recording);
    vec_free(&consumers.list);
}

const struct totals *query_totals(const struct query *query)
{
    return &query->shared.totals;
}

const struct waits *query_waits(const struct query *query)
{
    return &query->shared.waits;
}

size_t query_view_count(const struct query *query)
{
    return query->views.count;
}

const struct view *query_view(const struct query *query, size_t index)
{
    return query->views.items[index]->view;
}

void query_seal(struct query *query)
{
    aggregates_seal(&query->shared);
}

static struct running_view *settle(struct query *query, size_t index)
{
    struct running_view *running = query->views.items[index];
    query_seal(query);
    if (!running->is_settled)
        running->was_fed =
            !running->run.consumer.states || consumer_was_fed(&running->run.consumer);
    running->is_settled = true;
    return running;
}

static struct table *finish_view(const struct query *query, struct running_view *running, bool *fed)
{
    struct table *table = table_new(running->view->name, running->view->title);
    vec_each (event, &symbols_catalog(query->setup.symbols)->events)
        table_add_event(table, *event);
    *fed = running->view->finish(&running->run, table) && running->was_fed;
    return table;
}

bool query_check(struct query *query, size_t index, struct error *error)
{
    struct running_view *running = settle(query, index);
    const struct view *view = running->view;
    if (view->check_samples && !view->check_samples(&running->run, error))
        return false;
    if (!running->arrangement.order_words.count)
        return true;
    struct table *columns = finish_view(query, running, &(bool){0});
    bool valid = arrange_order(&running->arrangement, view, columns, error);
    table_free(columns);
    return valid;
}

static void filter_rows(struct table *table, struct code_filter *filter)
{
    VEC(struct place) places = {0};
    VEC(size_t) rows = {0}; /* that of each place */
    struct place place;
    for (size_t row = 0; row < table->rows.count; row++) {
        for (size_t column = 0; column < table->columns.count; column++) {
            if ((table->columns.items[column].spec.flags & COLUMN_PLACE) &&
                get_place(table, row, column, &place)) {
                vec_push(&places, place);
                vec_push(&rows, row);
            }
        }
    }
    code_filter_offer(filter, places.items, places.count);
    size_t kept = 0;
    for (size_t i = 0; i < rows.count; i++)
        if (!(kept && rows.items[kept - 1] == rows.items[i]) &&
            code_filter_accepts_place(filter, places.items[i]))
            rows.items[kept++] = rows.items[i];
    table_select(table, rows.items, kept);
    vec_free(&places);
    vec_free(&rows);
}

/* Traces and edge tables have no samples to count, so they are taken to have the deepest LBR's. */
static void count_independent(struct table *table, const struct view *view,
                              const struct totals *totals)
{
    const u64 assumed_depth = 32;
    const struct event_totals none = {0};
    for (size_t i = 0; i < table->events.count; i++) {
        const struct event_totals *counts =
            i < totals->events.count ? &totals->events.items[i] : &none;
        struct table_event *event = &table->events.items[i];
        double observations = (double)event->observations;
        double stacked = MAX((double)counts->branches, observations);
        if (!(view->needs & HAS_BRANCHES) || (double)counts->samples >= stacked)
            event->independent = event->observations;
        else if (counts->samples)
            event->independent = (u64)(observations / stacked * (double)counts->samples);
        else
            event->independent = event->observations / assumed_depth;
    }
}

static void choose_rows(struct query *query, const struct running_view *running,
                        struct table *table)
{
    const struct view *view = running->view;
    if (view->filters_rows && running->run.has_selection && !running->run.grouping.keys)
        filter_rows(table, query->code_filter);
    table_total(table);
    count_independent(table, view, &query->shared.totals);
    if (table->arcs)
        return;
    if (running->arrangement.needs_names) {
        name_places(table, query->setup.symbols);
        label_places(table, query->setup.symbols);
    }
    arrange_rows(&running->arrangement, table, running->request.top);
}

static void remark_on_samples(const struct query *query, const struct running_view *running,
                              struct table *table)
{
    const struct totals *totals = &query->shared.totals;
    bool is_traced = running->view->needs & totals->offered & HAS_TRANSFERS;
    remark_on_grouping(table, &running->run.grouping,
                       totals->seen | (is_traced ? totals->offered | HAS_MODE : 0));
    if (is_traced)
        stacks_remark_on_units(query->shared.stacks, &table->notes);
}

static void mark_times(const struct query *query, struct table *table)
{
    for (u32 event = 0; event < table->events.count && weighs_periods(table); event++)
        table->events.items[event].is_time |=
            stacks_unit(query->shared.stacks, event) == UNIT_TRACED_NANOSECONDS;
}

struct table *query_finish(struct query *query, size_t index, bool *fed)
{
    struct running_view *running = settle(query, index);
    const struct view *view = running->view;
    struct table *table = finish_view(query, running, fed);
    if (view->kinds == KINDS(KIND_SAMPLE) && table->rows.count)
        remark_on_samples(query, running, table);
    if (view->kinds == KINDS(KIND_SAMPLE) &&
        (!running->request.is_implied || (view->needs & HAS_WAIT)))
        remark_on_waits(&query->shared.waits.doubts, &table->notes);
    if (!view->orders_itself)
        choose_rows(query, running, table);
    if (view->refine)
        view->refine(&running->run, table);
    if (!running->arrangement.needs_names && !table->arcs)
        name_places(table, query->setup.symbols);
    mark_times(query, table);
    if (running->request.audience != FOR_PROGRAMS)
        label_places(table, query->setup.symbols);
    return table;
}
