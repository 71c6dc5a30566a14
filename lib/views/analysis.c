#include "views/analysis.h"

#include "views/arrangement.h"
#include "views/places.h"

const struct option_spec analysis_options[] = {
    {"by", "KEY,...", "break the rows down by these keys, such as dso, line, thread or cpu"},
    {"sort", "WORD,...", "columns to order by, or keys to break down by", 's'},
    {0},
};

struct running_view {
    const struct view *view;
    struct view_setup setup;
    struct arrangement arrangement;
    size_t top;
    bool is_active; /* for the recording in hand */
    void **states;  /* by worker, made on first use; the last is the ordered one */
};

struct observer {
    u32 kinds;
    sample_handler *unordered, *ordered;
    void *context;
};

struct analysis {
    struct analysis_setup setup;
    bool filters_places;
    VEC(struct running_view *) views;
    VEC(struct observer) observers;
    struct census **counts; /* by worker, for the recording in hand */
    struct census census;
};

struct analysis *analysis_new(const struct analysis_setup *setup)
{
    struct analysis *analysis = NEW(struct analysis);
    analysis->setup = *setup;
    analysis->filters_places = filter_has_places(setup->filter);
    analysis->counts = xcalloc(setup->jobs, sizeof *analysis->counts);
    census_init(&analysis->census);
    return analysis;
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    vec_each (each, &analysis->views) {
        struct running_view *running = *each;
        for (unsigned worker = 0; worker <= analysis->setup.jobs; worker++)
            if (running->states[worker])
                running->view->destroy(running->states[worker]);
        arrangement_free(&running->arrangement);
        free(running->states);
        free(running);
    }
    vec_free(&analysis->views);
    vec_free(&analysis->observers);
    census_free(&analysis->census);
    free(analysis->counts);
    free(analysis);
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

bool analysis_add_view(struct analysis *analysis, const struct view *view, size_t top,
                       struct error *error)
{
    const struct analysis_setup *setup = &analysis->setup;
    struct running_view *running = NEW(struct running_view);
    *running = (struct running_view){
        view, {setup->catalog, setup->symbols, setup->settings, setup->jobs}, .top = top};
    running->states = xcalloc(setup->jobs + 1, sizeof *running->states);
    vec_push(&analysis->views, running);
    if ((view->check && !view->check(setup->settings, error)) ||
        !arrange_view(&running->arrangement, view, &running->setup, error))
        return false;
    running->setup.grouping = running->arrangement.grouping;
    /* A view may leave out light rows only if nothing else decides which are shown. */
    if (!running->arrangement.order.count && !(view->filters_rows && analysis->filters_places))
        running->setup.shown = top;
    return true;
}

static int compare_ranks(const void *a, const void *b)
{
    return COMPARE((*(struct running_view *const *)a)->view->summary_rank,
                   (*(struct running_view *const *)b)->view->summary_rank);
}

bool analysis_add_summary_views(struct analysis *analysis, size_t top, struct error *error)
{
    for (const struct view *const *each = all_views; *each; each++)
        if ((*each)->summary_rank && !analysis_add_view(analysis, *each, top, error))
            return false;
    vec_sort(&analysis->views, compare_ranks);
    return true;
}

void analysis_add_observer(struct analysis *analysis, u32 kinds, sample_handler *unordered,
                           sample_handler *ordered, void *context)
{
    vec_push(&analysis->observers, (struct observer){kinds, unordered, ordered, context});
}

static bool view_takes(const struct analysis *analysis, const struct view *view,
                       struct scan_worker *worker, const struct sample *sample)
{
    if (!(view->kinds & KINDS(sample->kind)))
        return false;
    if (sample->kind == KIND_EDGE || sample->kind == KIND_GAP)
        return true;
    return (sample->has & view->needs) &&
           (!analysis->filters_places || view->filters_rows ||
            filter_accepts_with_place(analysis->setup.filter, worker, sample));
}

/* An event outside --dso or --symbol may still end one that began inside. */
static void add_refused(const struct view *view, void *state, struct scan_worker *worker,
                        const struct sample *sample)
{
    struct trace_event event;
    struct sample marked = as_refused(sample, &event);
    view->add(state, worker, &marked);
}

static ALWAYS_INLINE void distribute(struct analysis *analysis, struct scan_worker *worker,
                                     const struct sample *sample, bool ordered)
{
    vec_each (each, &analysis->views) {
        struct running_view *running = *each;
        const struct view *view = running->view;
        if (view->ordered != ordered || !running->is_active)
            continue;
        bool takes = view_takes(analysis, view, worker, sample);
        if (!takes && !(ordered && (sample->has & HAS_TRACE_EVENT)))
            continue;
        void **state = &running->states[worker->number];
        if (UNLIKELY(!*state))
            *state = view->create(&running->setup);
        if (takes)
            view->add(*state, worker, sample);
        else
            add_refused(view, *state, worker, sample);
    }
    vec_each (observer, &analysis->observers) {
        sample_handler *handler = ordered ? observer->ordered : observer->unordered;
        if (handler && (observer->kinds & KINDS(sample->kind)))
            handler(observer->context, worker, sample);
    }
}

static void take_unordered(void *context, struct scan_worker *worker, const struct sample *sample)
{
    struct analysis *analysis = context;
    struct census **census = &analysis->counts[worker->number];
    if (UNLIKELY(!*census))
        census_init(*census = NEW(struct census));
    distribute(analysis, worker, sample, false);
    census_add(*census, sample);
}

static void take_ordered(void *context, struct scan_worker *worker, const struct sample *sample)
{
    distribute(context, worker, sample, true);
}

static void end_recording(struct analysis *analysis, struct notes *notes)
{
    vec_each (each, &analysis->views) {
        void *state = (*each)->states[analysis->setup.jobs];
        if (state && (*each)->view->end_recording)
            (*each)->view->end_recording(state, notes);
    }
    struct census census;
    census_init(&census);
    for (unsigned worker = 0; worker < analysis->setup.jobs; worker++) {
        if (analysis->counts[worker])
            census_merge(&census, analysis->counts[worker]);
        free(analysis->counts[worker]);
        analysis->counts[worker] = NULL;
    }
    census_note_doubts(&census, notes);
    if (census.seen & HAS_TIME)
        analysis->census.duration += census.last_time - census.first_time;
    census_merge(&analysis->census, &census);
}

void analysis_run(struct analysis *analysis, struct scan scan)
{
    bool ordered = false;
    scan.jobs = analysis->setup.jobs;
    scan.kinds = KINDS(KIND_SAMPLE) | KINDS(KIND_EDGE);
    scan.accept = filter_is_empty(analysis->setup.filter) ? NULL : filter_accepts;
    scan.accept_context = analysis->setup.filter;
    vec_each (each, &analysis->views) {
        const struct view *view = (*each)->view;
        (*each)->is_active = view->needs & (scan.recording->offers | HAS_EVENT);
        scan.kinds |= (*each)->is_active ? view->kinds : 0;
        ordered |= (*each)->is_active && view->ordered;
    }
    vec_each (observer, &analysis->observers) {
        scan.kinds |= observer->kinds;
        ordered |= observer->ordered && (scan.recording->offers & HAS_TRACE_EVENT);
    }
    scan_samples(&scan, take_unordered, ordered ? take_ordered : NULL, analysis);
    analysis->census.offered |= scan.recording->offers;
    end_recording(analysis, &scan.recording->notes);
}

const struct census *analysis_census(const struct analysis *analysis)
{
    return &analysis->census;
}

size_t analysis_view_count(const struct analysis *analysis)
{
    return analysis->views.count;
}

const struct view *analysis_view(const struct analysis *analysis, size_t index)
{
    return analysis->views.items[index]->view;
}

/* NULL if the view never got a sample. */
static void *merge_states(struct running_view *running, unsigned jobs)
{
    void *merged = NULL;
    for (unsigned worker = 0; worker <= jobs; worker++) {
        void *state = running->states[worker];
        running->states[worker] = NULL;
        if (state && merged) {
            running->view->merge(merged, state);
            running->view->destroy(state);
        } else if (state) {
            merged = state;
        }
    }
    return merged;
}

static bool row_matches(const struct table *table, size_t row, const struct filter *filter)
{
    struct place place;
    for (size_t column = 0; column < table->columns.count; column++)
        if ((table->columns.items[column].spec.flags & COLUMN_PLACE) &&
            get_place(table, row, column, &place) && filter_accepts_place(filter, place))
            return true;
    return false;
}

static void filter_rows(struct table *table, const struct filter *filter)
{
    AUTO_FREE size_t *rows = xcalloc(table->rows.count, sizeof *rows);
    size_t kept = 0;
    for (size_t row = 0; row < table->rows.count; row++)
        if (row_matches(table, row, filter))
            rows[kept++] = row;
    table_select(table, rows, kept);
}

/* Traces and edge tables have no samples to count, so they are taken to have the deepest LBR's. */
static void count_independent(struct table *table, const struct view *view,
                              const struct census *census)
{
    const u64 assumed_depth = 32;
    for (size_t i = 0; i < MIN(table->events.count, census->events.count); i++) {
        const struct event_census *counts = &census->events.items[i];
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

struct table *analysis_finish(struct analysis *analysis, size_t index, bool *fed)
{
    const struct analysis_setup *setup = &analysis->setup;
    struct running_view *running = analysis->views.items[index];
    const struct view *view = running->view;
    void *state = merge_states(running, setup->jobs);
    *fed = state;
    if (!state)
        state = view->create(&running->setup);
    struct table *table = table_new(view->name, view->title);
    vec_each (event, &setup->catalog->events)
        table_add_event(table, *event);
    *fed &= view->finish(state, table);
    view->destroy(state);
    if (view->kinds == KINDS(KIND_SAMPLE) && table->rows.count && !table->remark)
        table->remark = grouping_remark(&running->setup.grouping, analysis->census.seen);

    if (view->filters_rows && analysis->filters_places)
        filter_rows(table, setup->filter);
    table_total(table);
    count_independent(table, view, &analysis->census);
    const struct arrangement *arrangement = &running->arrangement;
    if (arrangement->needs_names)
        name_places(table, setup->catalog, setup->symbols);
    arrange_rows(arrangement, table, running->top);
    if (!arrangement->needs_names)
        name_places(table, setup->catalog, setup->symbols);
    return table;
}
