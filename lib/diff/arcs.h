/*
 * Folds two tables of arcs (table/arcs.h). The rows of their functions are folded as any others
 * are. The arcs then join as numbers, in parallel, and only those that matter get keys.
 */
#pragma once

#include "diff/judge.h"

typedef void joined_row_visitor(void *context, u32 event, u64 *key, const struct folded_row *row);

/*
 * Visits the rows that may be shown or are over the limit, and adds the others to the result's
 * totals. Returns how many those are. It uses up the arcs.
 */
size_t fold_arcs(struct comparer *comparer, joined_row_visitor *visit, void *context);
