/*
 * Compares two tables of one view, share by share. It goes by the column names that JSON has, so a
 * saved table and a fresh one are alike to it. Rows are folded by what outlasts a rebuild: a place
 * becomes its file's base name and its symbol. bsdecode-diff(1) defines the figures.
 */
#pragma once

#include "base/error.h"
#include "table/table.h"

enum side {
    OLD,
    NEW,
    SIDES
};

enum {
    MAX_COMPARED_KEYS = 32
};

/* Maxima do not add up to a whole, so a table that is ranked by the first is compared by the
 * second. */
#define LONGEST_COLUMN "max_ns"
#define SUMMED_COLUMN "total_ns"

#define TREES_DO_NOT_COMPARE \
    "the rows of a tree cannot be compared; use the functions or calls view"

struct comparison_options {
    const char *title;
    /* Has the view's columns, to tell how they are shown: a saved table knows only their names. */
    const struct table *look;
    bool keeps_offsets; /* places in one function stay apart */
    bool has_limit;
    double limit; /* in percentage points */
};

struct comparison {
    struct table *table; /* not yet sorted; its remark says where the comparison is weak */
    size_t size_column;  /* to sort by, for the biggest change first */
    size_t regressions;
    char *worst; /* describes the largest regression, if there is one */
    /* Most of a side is in files that have symbols on only one, so a limit would prove nothing. */
    bool is_blind;
};

/* Call comparison_free whatever this returns. */
bool compare_tables(struct comparison *comparison, const struct table *const tables[SIDES],
                    const struct comparison_options *options, struct error *error);
void comparison_free(struct comparison *comparison);

/* The columns of a place that a comparison reads: PREFIX_dso, PREFIX_symbol and so on. */
enum place_part {
    PART_DSO,
    PART_SYMBOL,
    PART_SYMBOL_OFFSET,
    PART_OFFSET,
    PLACE_PARTS
};

/* Whether a column is "dso" or "PREFIX_dso", and how many bytes come before the "dso". */
bool names_a_dso(const char *name, size_t *prefix);
/* The caller frees it. */
char *place_part_name(const char *dso, size_t prefix, enum place_part part);

static inline enum column_type place_part_type(enum place_part part)
{
    return part <= PART_SYMBOL ? COLUMN_TEXT : COLUMN_HEX;
}
