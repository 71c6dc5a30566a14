/*
 * The lines that join the rows of a tree. An only child stands right under its parent, so that a
 * long chain of calls does not run off the screen:
 *
 *     main
 *     ├─ parse
 *     │  next_token
 *     └─ evaluate
 */
#pragma once

#include "table/table.h"

/* What to draw before each row's label. All zero draws nothing. */
struct tree_branches {
    struct pool texts;
    const char **rows;
};

/* Empty unless the table is a tree. */
struct tree_branches tree_branches_of(const struct table *table);
void tree_branches_free(struct tree_branches *branches);

static inline const char *branches_before(const struct tree_branches *branches,
                                          const struct column_spec *column, size_t row)
{
    return branches->rows && (column->flags & COLUMN_BRANCHES) ? branches->rows[row] : "";
}
