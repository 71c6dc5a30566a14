/*
 * The spans of a trace on a time axis, as a table with columns lane, kind, name, start, duration
 * and depth. A lane is a CPU, or else a thread. Starts count from the first row's. Of a long trace
 * it keeps the longest spans and the earliest gaps, and its remark counts the rest.
 */
#pragma once

#include "views/analysis.h"

struct span_timeline;

/* Joins the analysis' pass, to keep `most` spans. */
struct span_timeline *span_timeline_new(struct analysis *analysis,
                                        const struct analysis_setup *setup, size_t most);
void span_timeline_free(struct span_timeline *timeline);

/* Call after each analysis_run, before the recording is freed. */
void span_timeline_end_recording(struct span_timeline *timeline);

/* NULL if there were no spans. */
struct table *span_timeline_finish(struct span_timeline *timeline);
