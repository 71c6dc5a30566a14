/* A branch, and how often it went each way, as the columns of a table. */
#pragma once

#include "aggregate/outcomes.h"
#include "columns/places.h"

/* Adds type, taken, from_* and to_*. Returns the first. */
size_t add_branch_columns(struct table *table);
size_t add_branch_row(struct table *table, size_t first, struct symbols *symbols,
                      const struct branch_count *branch);
/* For a table of arcs: a row that has only the first place, which names a function. The name,
 * if there is one, must outlast the table. */
size_t add_source_row(struct table *table, size_t first, struct symbols *symbols, u32 event,
                      struct place code, const char *name);
/* The source of that row's branch. */
struct place branch_row_source(const struct table *table, size_t row, size_t first);

enum outcome_column {
    OUTCOME_EXECUTIONS,
    OUTCOME_TAKEN,
    OUTCOME_NOT_TAKEN,
    OUTCOME_TAKEN_RATE,
    OUTCOME_MISS_RATE,
    OUTCOME_COLUMNS
};

void add_outcome_columns(struct table *table);
/* A branch that was never seen to run has none of them. */
void set_outcomes(struct table *table, size_t row, size_t first, const struct outcomes *outcomes);
/* In place of the miss rate that the outcomes gave. */
void set_miss_rate(struct table *table, size_t row, size_t first, double misses);

/* For a table that shows the entries of LBR call stacks. */
void remark_on_call_stacks(struct table *table);
