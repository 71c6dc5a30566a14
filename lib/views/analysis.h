/* Runs views over one recording after another, in one pass each, and turns them into final tables.
 */
#pragma once

#include "views/census.h"
#include "views/filter.h"
#include "views/view.h"

/* --by and --sort. */
extern const struct option_spec analysis_options[];

struct analysis_setup {
    const struct catalog *catalog;
    struct symbols *symbols;
    const struct settings *settings;
    struct filter *filter;
    unsigned jobs;
};

struct analysis;

struct analysis *analysis_new(const struct analysis_setup *setup);
void analysis_free(struct analysis *analysis);

const struct view *find_view(const char *name, struct error *error);

/* Its table will have each event's first `top` rows, or all for 0. Fails on a bad option. */
bool analysis_add_view(struct analysis *analysis, const struct view *view, size_t top,
                       struct error *error);

/* Adds the views that a summary may show, in the order in which it prefers them. */
bool analysis_add_summary_views(struct analysis *analysis, size_t top, struct error *error);

/*
 * Adds a consumer that is not a view to the same pass. The handlers are scan_samples', and get the
 * samples of these kinds that pass the filter, --dso and --symbol aside.
 */
void analysis_add_observer(struct analysis *analysis, u32 kinds, sample_handler *unordered,
                           sample_handler *ordered, void *context);

/* Takes the recording and the progress hook from `scan`, and sets the rest itself. */
void analysis_run(struct analysis *analysis, struct scan scan);

/* Of all samples so far that passed the filter. */
const struct census *analysis_census(const struct analysis *analysis);

size_t analysis_view_count(const struct analysis *analysis);
const struct view *analysis_view(const struct analysis *analysis, size_t index);

/* Once for each view, after the last recording. *fed tells whether the input had what it needs. */
struct table *analysis_finish(struct analysis *analysis, size_t index, bool *fed);
