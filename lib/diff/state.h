/* What the steps of a comparison share: keys, then events, then files, then the folded rows. */
#pragma once

#include "base/buffer.h"
#include "diff/compare.h"

/* One key column, or the columns of one place. */
struct compared_key {
    const char *name;
    bool is_place;
    size_t prefix;
    size_t columns[SIDES][PLACE_PARTS];
    size_t result; /* its first column in the result */
};

/* One side of one event. */
struct population {
    double weight, observations, independent; /* of the whole that shares are of */
    double rows_weight;                       /* more than `weight` where rows overlap */
    double hidden;                            /* the weight of the rows that --top left out */
    double heaviest;                          /* the most that one of those can weigh */
};

struct compared_event {
    struct population sides[SIDES];
    bool is_time;
    bool has_one_unit; /* the sides count the same thing, so their amounts compare */
};

struct compared_file {
    const char *name; /* the base name */
    const char *path;
    size_t same_as; /* its own index, or that of the new file which an old one was renamed to */
    bool is_paired;
    bool seen[SIDES], has_symbols[SIDES];
    double weight[SIDES];
};

#define UNPAIRED UINT32_MAX

struct comparer {
    const struct table *tables[SIDES];
    const struct comparison_options *options;
    struct table *result;
    size_t weights[SIDES]; /* the columns that shares are taken of */
    size_t observations[SIDES];
    bool is_tree;
    VEC(struct compared_key) keys;
    u32 *event_of[SIDES];              /* the result's number for each of a side's, or UNPAIRED */
    VEC(struct compared_event) events; /* by the result's numbers */
    VEC(struct compared_file) files;
    struct hashmap file_numbers; /* by a side's pointer to a path, and by our own to a base name */
    struct numbered_file {
        u64 cell;
        size_t number;
    } last_file;
    struct hashmap texts; /* our copy, by a side's pointer */
};

static inline const char *weight_name(const struct comparer *comparer, enum side side)
{
    return comparer->tables[side]->columns.items[comparer->weights[side]].spec.name;
}

static inline bool has_one_weight(const struct comparer *comparer)
{
    return !strcmp(weight_name(comparer, OLD), weight_name(comparer, NEW));
}

static inline bool is_of_waits(const struct comparer *comparer, u32 event)
{
    return comparer->options->is_wait(comparer->result->events.items[event].name);
}

/* Then a row includes those of its callees, and so rows overlap. */
static inline bool includes_callees(const struct comparer *comparer)
{
    return comparer->is_tree || comparer->options->is_inclusive;
}

/*
 * The result's copy of a side's text, or NULL. It is made printable, because a saved report has
 * already escaped the bytes that are not UTF-8.
 */
const char *keep_printable(struct comparer *comparer, const char *text);
/* The same, of a cell. */
const char *compared_text(struct comparer *comparer, enum side side, size_t row, size_t column);

bool pair_events(struct comparer *comparer, struct error *error);

/* Returns the comparison's `is_blind`. */
bool pair_files(struct comparer *comparer);
/* NULL if the row has no such place. */
const struct compared_file *file_of(struct comparer *comparer, enum side side, size_t row,
                                    const struct compared_key *key);

/* Its functions cannot be matched, since only one side knows them. */
static inline bool file_is_lopsided(const struct compared_file *file)
{
    return file->seen[OLD] && file->seen[NEW] && file->has_symbols[OLD] != file->has_symbols[NEW];
}
