/* --pid, --time and the like. A sample that lacks a field does not match a filter on it. */
#pragma once

#include "base/settings.h"
#include "model/scan.h"
#include "symbols/symbols.h"

extern const struct option_spec filter_options[];

struct filter;

struct filter *filter_new(const struct settings *settings, const struct catalog *catalog,
                          struct symbols *symbols, struct error *error);
void filter_free(struct filter *filter);

/* Call after opening each recording, which may have added events. */
void filter_update(struct filter *filter);
/* Fails if --event named something that no recording so far has. */
bool filter_check_events(const struct filter *filter, struct error *error);

bool filter_is_empty(const struct filter *filter);
/* Whether --dso or --symbol was given. Those are applied apart from the rest. */
bool filter_has_places(const struct filter *filter);

/* Each is a scan's `accept`. The first leaves out --dso and --symbol; the second tests the sample's
 * instruction. */
bool filter_accepts(void *filter, struct scan_worker *worker, const struct sample *sample);
bool filter_accepts_with_place(void *filter, struct scan_worker *worker,
                               const struct sample *sample);

bool filter_accepts_place(const struct filter *filter, struct place place);
