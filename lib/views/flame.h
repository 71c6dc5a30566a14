/*
 * The call tree of a flame graph, as a table: each event's frames in depth-first order, callees by
 * name, with columns depth, name, file, weight and samples. Under the root come the commands.
 * A frame without a symbol is named after its file.
 */
#pragma once

#include "views/analysis.h"

struct flame;

/* Joins the analysis' pass. */
struct flame *flame_new(struct analysis *analysis, const struct analysis_setup *setup);
void flame_free(struct flame *flame);

/* Keeps about the `most` widest frames, and remarks on the rest. NULL if no sample had a stack. */
struct table *flame_finish(struct flame *flame, size_t most);
