/* A grouping's keys as the columns of a table. */
#pragma once

#include "aggregate/grouping.h"
#include "columns/places.h"

/* Returns the first. Those of the code, if any, are a place and come last. */
size_t add_group_columns(struct table *table, const struct grouping *grouping);
/* Adds the key's row, and returns it. */
size_t add_group_row(struct table *table, size_t first, const struct grouping *grouping,
                     struct symbols *symbols, const u64 *key);
size_t group_place_column(const struct grouping *grouping, size_t first);

/* Remarks on a key that samples with these HAS_* bits cannot be told apart by. */
void remark_on_grouping(struct table *table, const struct grouping *grouping, u32 has);
