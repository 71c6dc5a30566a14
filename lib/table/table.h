/*
 * What every view produces and every renderer shows: typed columns, and rows that each belong to
 * one event. A cell may be unknown. Cells are stored by column, and a column takes no memory until
 * one is set, so names can wait until the rows to show have been chosen.
 */
#pragma once

#include "base/histogram.h"
#include "base/notes.h"
#include "base/pool.h"
#include "base/settings.h"
#include "table/arcs.h"

enum column_type {
    COLUMN_COUNT,    /* an amount */
    COLUMN_ID,       /* a signed number that names something, such as a pid */
    COLUMN_HEX,      /* an address, offset or register */
    COLUMN_DURATION, /* nanoseconds */
    COLUMN_TIME,     /* nanoseconds from the first sample */
    COLUMN_REAL,
    COLUMN_RATIO,   /* a real of any magnitude */
    COLUMN_PERCENT, /* a real from 0 to 100 */
    COLUMN_TEXT,
    COLUMN_FLAG,      /* true or false */
    COLUMN_HISTOGRAM, /* for pictures only: give it no title, and COLUMN_NO_DATA */
    COLUMN_LIST,      /* numbers, only in the tables of a page's pictures */
};

enum column_flags {
    COLUMN_KEY = 1 << 0,        /* the keys together tell rows apart, and break ties */
    COLUMN_NO_DATA = 1 << 1,    /* left out of JSON and CSV */
    COLUMN_OPTIONAL = 1 << 2,   /* a narrow terminal may go without it */
    COLUMN_WRAPS = 1 << 3,      /* long text is folded at its commas, not shortened */
    COLUMN_PLACE = 1 << 4,      /* the first of a place's columns: see columns/places.h */
    COLUMN_ADDED = 1 << 5,      /* newer than its table, so CSV has it after the others */
    COLUMN_BRANCHES = 1 << 6,   /* in a tree, the text before which the branches are drawn */
    COLUMN_SIGNED = 1 << 7,     /* a difference of counts or durations, which may be negative */
    COLUMN_DOUBTS = 1 << 8,     /* a flag that says that the cell before it is uncertain */
    COLUMN_WHOLE = 1 << 9,      /* short text that would mislead if it were shortened */
    COLUMN_FOR_PAGE = 1 << 10,  /* the script of an HTML page reads it, although it has no title */
    COLUMN_FUNCTIONS = 1 << 11, /* see columns/links.h */
    COLUMN_RANKS = 1 << 12,     /* the top rows by this column are kept too */
};

struct column_spec {
    const char *name;  /* in JSON, in CSV and for --sort */
    const char *title; /* in text and HTML; NULL leaves the column out of those */
    enum column_type type;
    unsigned flags;
};

struct column {
    struct column_spec spec;
    u64 *cells;
    bool *known;
};

/* The totals cover all of the event's rows, shown or not. */
struct table_event {
    const char *name;
    u64 rows;
    u64 weight;
    u64 observations;
    u64 independent; /* what those are worth as independent draws: a stack's branches are one */
    u64 whole;       /* what shares are of, where rows overlap and so add up to more; otherwise 0 */
    bool is_time;    /* its periods are nanoseconds, although it is no clock */
};

#define NO_COLUMN SIZE_MAX

struct table {
    const char *view;
    const char *title;
    struct notes notes; /* remarks: what a reader of this table must know */
    VEC(struct column) columns;
    VEC(struct table_event) events;
    VEC(u32) rows;       /* each row's index in `events` */
    size_t weight;       /* the column that ranks rows and that shares are taken of */
    size_t observations; /* the column that counts how often a row was seen: the basis of noise */
    size_t share;        /* the column that table_total fills, or NO_COLUMN */
    /* NO_COLUMN unless the rows are a tree, depth first. A row's parent is the last one above it
     * that is less deep. */
    size_t depth;
    const char *parts_name;  /* if set, JSON nests the rows of depth 1 in their parent, so named */
    struct settings options; /* those that decided its rows, for a report that may be saved */
    struct arcs *arcs;       /* NULL unless those are its real rows */
    struct pool strings;
};

struct table *table_new(const char *view, const char *title);
void table_free(struct table *table);

/* A copy that lasts as long as the table. */
const char *table_keep(struct table *table, struct span text);

/* These return the index of the (first) thing added. Strings are copied. */
u32 table_add_event(struct table *table, const char *name);
size_t table_add_column(struct table *table, struct column_spec spec);
size_t table_add_columns(struct table *table, const struct column_spec *specs, size_t count);
size_t table_add_row(struct table *table, u32 event);

void table_add_option(struct table *table, const char *name, const char *value);

/* NO_COLUMN if there is none. */
size_t table_find_column(const struct table *table, const char *name);

void table_set(struct table *table, size_t row, size_t column, u64 value);
void table_set_real(struct table *table, size_t row, size_t column, double value);
/* These leave the cell unknown for a NULL text or a zero divisor. A percent column scales by 100.
 */
void table_set_text(struct table *table, size_t row, size_t column, const char *text);
void table_set_ratio(struct table *table, size_t row, size_t column, u64 part, u64 whole);

void table_set_histogram(struct table *table, size_t row, size_t column,
                         const struct histogram *histogram);
/* Returns the number of buckets. */
size_t table_get_histogram(const struct table *table, size_t row, size_t column,
                           const struct histogram_bucket **buckets);

/* An empty list leaves the cell unknown. The second returns the number of words. */
void table_set_list(struct table *table, size_t row, size_t column, const void *words,
                    size_t count);
size_t table_get_list(const struct table *table, size_t row, size_t column, const u64 **words);

/* Sets COLUMN_FOR_PAGE in the columns of these names, which end with NULL. */
void table_give_to_page(struct table *table, const char *const *names);

static inline bool table_has(const struct table *table, size_t row, size_t column)
{
    return table->columns.items[column].known && table->columns.items[column].known[row];
}

/* 0 if unknown. */
static inline u64 table_get(const struct table *table, size_t row, size_t column)
{
    return table_has(table, row, column) ? table->columns.items[column].cells[row] : 0;
}

static inline const char *table_get_text(const struct table *table, size_t row, size_t column)
{
    return (const char *)(uintptr_t)table_get(table, row, column);
}

static inline double table_get_real(const struct table *table, size_t row, size_t column)
{
    u64 cell = table_get(table, row, column);
    double value;
    memcpy(&value, &cell, sizeof value);
    return value;
}

static inline u64 table_event_whole(const struct table_event *event)
{
    return event->whole ? event->whole : event->weight;
}

static inline bool weighs_periods(const struct table *table)
{
    return table->weight != NO_COLUMN && table->weight == table_find_column(table, "period");
}

/* Adds the rows to their events' totals, and works out their shares. */
void table_total(struct table *table);

/* Keeps just these rows, in this order. */
void table_select(struct table *table, const size_t *rows, size_t count);

/*
 * Sorts each event's rows by the given columns, then by weight, then by the keys, and keeps the
 * first `top` of each (0: all). Amounts descend; names, ids and addresses ascend; unknowns go last.
 * It also keeps those that would be as far up by any column that has COLUMN_RANKS.
 */
void table_sort(struct table *table, const size_t *columns, size_t column_count, size_t top);
/* The rows in the order that table_sort would give them with no columns. Free the list. */
size_t *table_ranking(const struct table *table);

/* Otherwise a depth is only for show, and the rows under a real one are parts of it. */
static inline bool table_is_tree(const struct table *table)
{
    return table->depth != NO_COLUMN &&
           !(table->columns.items[table->depth].spec.flags & COLUMN_NO_DATA);
}

/* Of the event whose rows start at `first`. A tree whose depth is only for show has rows under the
 * real ones that are parts of them, and those do not count. */
size_t table_counted_rows(const struct table *table, size_t first);
