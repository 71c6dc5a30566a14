/*
 * Spares a table the rows that cannot be among the heaviest few of their event. A row is let in
 * unless enough heavier ones have come before it, so in a random order few more than are shown get
 * in.
 */
#pragma once

#include "table/table.h"

struct event_leaders {
    VEC(u64) weights;
    u64 floor; /* a weight that enough of them reach */
};

struct leaders {
    struct table *table;
    size_t shown; /* 0 lets every row in */
    struct event_leaders *events;
};

/* The table must have its events. */
struct leaders leaders_start(struct table *table, size_t shown);
void leaders_free(struct leaders *leaders);
#define AUTO_LEADERS CLEANUP(leaders_free) struct leaders

/* False for a row that was let in early, and has since been outdone by enough others. */
static inline bool leaders_may_show(const struct leaders *leaders, size_t row)
{
    const struct table *table = leaders->table;
    return table_get(table, row, table->weight) >= leaders->events[table->rows.items[row]].floor;
}

/* Whether to add the row. */
bool leaders_consider(struct leaders *leaders, u32 event, u64 weight);
/* The same, and one that is turned away is counted in the table's totals. */
static inline bool leaders_admit(struct leaders *leaders, u32 event, u64 weight, u64 observations)
{
    if (weight >= leaders->events[event].floor)
        return leaders_consider(leaders, event, weight);
    struct table_event *totals = &leaders->table->events.items[event];
    totals->rows++;
    totals->weight = add_saturating(totals->weight, weight);
    totals->observations += observations;
    return false;
}

/*
 * Once all weights have been seen: from now on, just the heaviest and their ties are let in. For
 * rows whose making must not depend on the order, as when it loads symbols and so can cause a
 * warning.
 */
void leaders_settle(struct leaders *leaders);

/*
 * Marks the `most` nodes of `order` that have the highest priorities. Ties go by that order, so if
 * parents come first in it and no node outranks its parent, the marked nodes are a tree.
 */
void mark_foremost(const double *priorities, const u32 *order, size_t count, size_t most,
                   bool *marks);
