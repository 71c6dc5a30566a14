/* --pid, --time and the like. A sample that lacks a field does not match a filter on it. */
#pragma once

#include "aggregate/waits.h"
#include "query/code_filter.h"

extern const struct option_spec filter_options[];

struct filter *filter_new(const struct settings *settings, struct symbols *symbols,
                          struct unwinder *unwinder, unsigned jobs, struct error *error);
void filter_free(struct filter *filter);

/* Call after opening each recording, which may have added events and files. */
void filter_update(struct filter *filter);
/* Fails if --event named something that no recording so far has. */
bool filter_check_events(const struct filter *filter, struct error *error);

/* Whether --event lets it through. */
bool filter_accepts_event(const struct filter *filter, u32 event);

/* Why a pipe has to be read to its end first, or NULL. */
const char *filter_needs_whole(const struct filter *filter);
bool filter_is_empty(const struct filter *filter);
struct code_filter *filter_of_code(const struct filter *filter);

/* From now on, records that are no samples are filtered by their CPU alone, as perf script does it.
 */
void filter_spare_records(struct filter *filter);

/* Before filter_apply: adds the waits to the scan, if anybody wants them or --event names them. */
void filter_join_waits(struct filter *filter, struct waits *waits, struct scan *scan);

/* For a scan of a trace's calls, after filter_apply with KIND_CALLS. */
struct call_filter filter_of_calls(struct filter *filter);

/*
 * Gives a scan of these kinds its tests. It accepts by all filters but --dso and --symbol. Unless
 * the scope is SYMBOLS_LATER, it selects by those two.
 */
void filter_apply(struct filter *filter, struct scan *scan, u32 kinds, enum symbol_scope scope);
