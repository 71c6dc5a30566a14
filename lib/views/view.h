/*
 * A view takes samples in and gives one table out. It asks what a sample has, never where it came
 * from, and it prints nothing. A new view is one file and one line in registry.c.
 */
#pragma once

#include "model/scan.h"
#include "symbols/symbols.h"
#include "table/table.h"
#include "views/grouping.h"

/* The same for all states of a view, and outlives them. */
struct view_setup {
    const struct catalog *catalog;
    struct symbols *symbols;
    const struct settings *settings;
    unsigned jobs;
    struct grouping grouping;
    /* If not 0, only this many of each event's heaviest rows will be shown. */
    size_t shown;
};

struct view {
    const char *name;
    const char *title; /* above its table and in --help */
    const struct option_spec *options;

    u32 kinds; /* of the samples that it takes */
    u32 needs; /* it takes a sample that has any of these HAS_* bits, and every edge and gap */
    u32 suits; /* it is suggested only if a census has also seen all of these */
    const char *lack;   /* completes "this input has no ..." */
    const char *remedy; /* the command line that records what it needs */

    /* One state, which sees trace events and gaps in each stream's order; otherwise one a worker.
     */
    bool ordered;
    /* --dso and --symbol choose rows by any of their places, not samples by their instruction. */
    bool filters_rows;
    unsigned summary_rank; /* the summary shows the lowest ranks that have rows; 0: never */

    u32 group_keys;            /* GROUP_KEYS that --by and --sort may name */
    const char *default_group; /* what they default to */
    u32 fixed_group_keys;      /* always among the keys */
    bool groups_by_field;      /* any other word names a payload field */

    /* Optional: refuses bad values of its options. */
    bool (*check)(const struct settings *settings, struct error *error);
    void *(*create)(const struct view_setup *setup);
    sample_handler *add;
    /* Optional, for ordered views: all streams have ended, and their numbers will be reused. */
    void (*end_recording)(void *state, struct notes *notes);
    /* For unordered views. `from` is only destroyed afterwards. */
    void (*merge)(void *into, void *from);
    /*
     * Adds columns and rows, and names the table's weight, observations and share. Rows take the
     * catalog's event numbers. It is also called on a fresh state, to learn the columns.
     * Returns false if the samples turned out to lack what the view needs.
     */
    bool (*finish)(void *state, struct table *table);
    void (*destroy)(void *state);
};

/* Ends with NULL. */
extern const struct view *const all_views[];
