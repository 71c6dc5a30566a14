/* The columns that the views of memory and fetches share. */
#pragma once

#include "aggregate/accesses.h"
#include "aggregate/datum.h"
#include "table/table.h"

enum {
    RATE_COLUMNS = 2,    /* of a question: the yeses, and their rate */
    LATENCY_COLUMNS = 8, /* those that add_latency_columns adds */
};

/* Sets two columns: `data` and `data_file`. */
void set_datum(struct table *table, size_t row, size_t column, struct symbols *symbols, datum what);
void set_rate(struct table *table, size_t row, size_t first, const struct answers *answers);
void add_latency_columns(struct table *table);
/* `latencies` may be NULL. */
void set_latencies(struct table *table, size_t row, size_t first,
                   const struct histogram *latencies);
