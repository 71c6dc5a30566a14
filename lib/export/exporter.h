/*
 * An exporter takes recordings in, one after another, and writes one file in somebody else's
 * format. What it has to tell the user, it leaves as remarks. A new one is a file and a line in
 * exporter.c.
 */
#pragma once

#include "symbols/target.h"
#include "views/filter.h"

/* One run of an exporter. */
struct export_run {
    const struct catalog *catalog;
    struct symbols *symbols;
    struct filter *filter;
    const struct target *target; /* for an exporter that has a `tool` */
    unsigned jobs;
    struct output *output;
    VEC(char *) remarks;
    bool has_trace; /* an input has an instruction trace */
};

struct exporter {
    const char *name;
    const char *summary;
    bool is_binary; /* and so not for a terminal */

    /* For an export that is about one --binary: the program that reads it, and that program's
     * arguments. The three paths are already quoted for the shell. */
    const char *tool;
    const char *profile_suffix, *result_suffix;
    void (*put_arguments)(struct buffer *out, const char *binary, const char *profile,
                          const char *result);

    void *(*create)(struct export_run *run);
    /* The scan has the recording and all the filters; the exporter chooses the kinds. */
    void (*add)(void *state, struct scan scan);
    /* Fails, having written nothing, if the export would be empty. */
    bool (*finish)(void *state, struct error *error);
    void (*destroy)(void *state);
};

/* Ends with NULL. */
const struct exporter *const *all_exporters(void);

/* Takes a copy of the text, and empties it. */
void export_remark(struct export_run *run, struct buffer *text);

/* "WHAT: COUNT", unless the count is 0. */
void export_remark_count(struct export_run *run, const char *what, u64 count);

/* For an input with nothing to export. `lack` completes "the input has no ...". Returns false. */
bool export_lacks(const struct export_run *run, const char *lack, const char *remedy,
                  struct error *error);

/* Given an amount for each of the catalog's events. Ties go by name. False if all are 0. */
bool largest_event(const struct catalog *catalog, const u64 *amounts, u32 *event);

/* The same for a format that holds one event, with a remark on those that are left out. */
bool export_choose_event(struct export_run *run, const u64 *amounts, const char *unit, u32 *event);
