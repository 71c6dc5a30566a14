/* A branch as the columns of a table. */
#pragma once

#include "aggregate/edges.h"
#include "columns/places.h"

/* Adds type, taken, from_* and to_*. Returns the first. */
size_t add_branch_columns(struct table *table);
size_t add_branch_row(struct table *table, size_t first, struct symbols *symbols,
                      const struct branch_count *branch);

/* For a table that shows the entries of LBR call stacks. */
void remark_on_call_stacks(struct table *table);
