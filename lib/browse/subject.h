/* What a row stands for, in the words that options take. The texts are kept in the given pool. */
#pragma once

#include "browse/question.h"

/* A function. */
struct subject {
    struct function function;
    const char *label;        /* for people; NULL if there is no subject */
    const char *symbol, *dso; /* the latter may be NULL */
};

/* Somewhere in a function. With neither a place nor a line, it is the hottest instruction. */
struct spot {
    struct subject subject;
    bool has_place;
    struct place place;
    const char *line; /* file.c:12 */
};

/* Printable, and shortened as in a table. */
void put_subject(struct buffer *out, const struct subject *subject, size_t width);

struct spot spot_at(struct symbols *symbols, struct pool *texts, struct place place);

/*
 * Of the first of the row's places that lies outside `known`, or else of its last. `known` may be
 * NULL. The subject has no label if the row has no function.
 */
struct spot spot_of_row(struct symbols *symbols, struct pool *texts, const struct table *table,
                        size_t row, const struct subject *known);

/* For --dso; NULL if the row has no file. */
const char *file_of_row(struct pool *texts, const struct table *table, size_t row);

/* Adds a filter for each of the row's keys that has one, such as its thread or its interval.
 * `asked` is what gave the table. Returns whether there were any. */
bool filter_by_row(struct question *question, struct pool *texts, const struct question *asked,
                   const struct table *table, size_t row);
