/* Runs views over one recording after another, in one pass each, and turns them into final tables.
 */
#pragma once

#include "query/filter.h"
#include "views/view.h"

/* --by and --sort. */
extern const struct option_spec query_options[];

struct query_setup {
    struct symbols *symbols;
    struct unwinder *unwinder;
    const struct settings *settings;
    struct filter *filter;
    unsigned jobs;
};

struct query *query_new(const struct query_setup *setup);
void query_free(struct query *query);

const struct view *find_view(const char *name, struct error *error);

/* The view's columns under its default options, with no rows. */
struct table *view_columns(const struct query_setup *setup, const struct view *view);

enum audience {
    FOR_PROGRAMS, /* JSON and CSV, which have no labels */
    FOR_PEOPLE,
    FOR_SCREEN, /* the text summary */
    FOR_PAGE,   /* HTML */
};

struct view_request {
    size_t top; /* each event's most rows, or 0 for all */
    enum audience audience;
    bool is_implied;   /* the user did not name the view */
    bool is_compared;  /* only its keys, weights and observations will be read */
    bool may_use_arcs; /* and the other side is made in the same way: see table/arcs.h */
    bool is_candidate; /* of several, of which diff takes the first that has rows */
};

/* Fails on a bad option. */
bool query_add_view(struct query *query, const struct view *view, struct view_request request,
                    struct error *error);
/* Adds the views that a summary may show, in the order in which it prefers them. */
bool query_add_summary_views(struct query *query, struct view_request request, struct error *error);
/* Has the totals count samples of these kinds, even if no view is about them. */
void query_count_kinds(struct query *query, u32 kinds);

/* Takes the recording and the hooks for progress and cancelling from `scan`, and sets the rest
 * itself. */
void query_run(struct query *query, struct scan scan);

/* Of all samples so far that passed the filter, --dso and --symbol aside. */
const struct totals *query_totals(const struct query *query);
/* Tells whether the samples of some event are waits that were worked out, and not recorded. */
const struct waits *query_waits(const struct query *query);
size_t query_view_count(const struct query *query);
const struct view *query_view(const struct query *query, size_t index);

/* After the last recording, to give back the memory that counting took. */
void query_seal(struct query *query);

/* These come after the last recording. The first fails if the options make no sense for the
 * samples. */
bool query_check(struct query *query, size_t index, struct error *error);
/* *fed tells whether the input had what the view needs. */
struct table *query_finish(struct query *query, size_t index, bool *fed);
