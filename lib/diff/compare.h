/*
 * Compares two tables of one view, row by row. It goes by the column names that JSON has, so a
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

/* Before the name of the weight or of the observations: the column that includes callees. */
#define INCLUSIVE_PREFIX "inclusive_"

struct comparison_options {
    const char *title;
    /* Has the view's columns, to tell how they are shown: a saved table knows only their names. */
    const struct table *look;
    bool keeps_offsets; /* places in one function stay apart */
    bool is_inclusive;
    bool is_bottom_up; /* a tree whose children are callers, which explain nothing */
    bool is_absolute;  /* amounts are compared, as percentages of the old total */
    bool has_limit;
    double limit;           /* in percentage points */
    size_t top;             /* each event's most rows, or 0 for all */
    bool hides_slight_rows; /* of a tree: those that are both light and within noise */
    unsigned jobs;
    bool (*is_wait)(const char *event); /* its samples are whole waits */
};

struct comparison {
    struct table *table;    /* its remark says where the comparison is weak */
    struct table *totals;   /* a row for each event */
    struct notes headlines; /* for people: the totals, and the causes in a tree */
    bool has_other_total;   /* by enough that shares may mislead */
    size_t regressions;
    char *worst; /* describes the largest regression, if there is one */
    /* Most of a side is in files that have symbols on only one, so a limit would prove nothing. */
    bool is_blind;
};

/* Both tables have arcs, or neither. Call comparison_free whatever this returns. */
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
