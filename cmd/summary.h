/* `report` with no view: the few tables that suit the recording best, on one screen. */
#pragma once

#include "cmd/session.h"

enum {
    SUMMARY_TABLES = 3,
    SUMMARY_ROWS = 5,
    SUMMARY_WIDTH = 100
};

struct summary {
    struct table *overview; /* a row for each event */
    VEC(struct table *) tables;
    VEC(const char *) other_views;
    bool has_selection; /* --dso or --symbol was given */
};

/* Finishes the query's first `views` views, until `most` of them have had rows, extras aside. */
void summary_make(struct summary *summary, struct session *session, struct query *query,
                  size_t views, size_t most);
void summary_free(struct summary *summary);

/* "366 samples, 5,856 branches (3.1% mispredicted) in 1.20 s" */
void put_headline(struct buffer *out, const struct totals *totals);

void summary_print_tables(const struct summary *summary, const struct arguments *arguments,
                          const struct totals *totals, const struct text_style *style,
                          struct output *output);
/* The same, and then the command to run next. */
void summary_print(const struct summary *summary, struct session *session,
                   const struct totals *totals, const struct text_style *style);
