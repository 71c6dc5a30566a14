/*
 * An exporter writes one file in somebody else's format, from the shared aggregates or as the
 * samples come. What it has to tell the user, it leaves as remarks. A new one is a file and a line
 * in exporter.c.
 */
#pragma once

#include "aggregate/aggregates.h"
#include "export/cores.h"
#include "symbols/target.h"

/* Writes a program's arguments. The three paths are already quoted for the shell. */
typedef void argument_writer(struct buffer *out, const char *binary, const char *profile,
                             const char *result);

/* One run of an exporter. */
struct export_run {
    const struct catalog *catalog;
    struct symbols *symbols;
    const struct settings *settings;
    struct filter *filter;
    const struct target *target; /* for an exporter that has a `tool` */
    unsigned jobs;
    struct output *output;
    u64 min_duration; /* of the calls that are shown, in nanoseconds */

    struct aggregates shared;
    struct joined_cores cores;
    void *state; /* the exporter's own */
    struct notes remarks;
    bool has_trace; /* an input has an instruction trace */
    bool has_flow;  /* and that was recorded with its branches */

    /* At first the exporter's. Its `finish` may change them to suit what it wrote. */
    const char *tool;
    argument_writer *put_arguments;
};

struct exporter {
    const char *name;
    const char *summary;
    bool shows_calls;       /* of a trace, one by one */
    bool is_binary;         /* and so not for a terminal */
    bool filters_edges;     /* --dso and --symbol choose edges by either end, not samples by their
                               instruction */
    bool keeps_cores_apart; /* so does every one that streams */

    /* For an export that is about one --binary: the program that reads it, and that program's
     * arguments. */
    const char *tool;
    const char *profile_suffix, *result_suffix;
    argument_writer *put_arguments;

    /* For any other: what to do next with a saved file, in the words before and after its name. */
    const char *next[2];

    /* Optional: refuses its options or its --binary before any input is read. */
    bool (*check)(const struct export_run *run, struct error *error);
    /* Before the first scan: requires what it needs of the aggregates, or makes its state. */
    void (*request)(struct export_run *run);
    /* For one that writes as it reads, and scans by itself. The scan has its filters. */
    void (*stream)(struct export_run *run, struct scan scan);
    /* Fails, having written nothing, if the export would be empty. */
    bool (*finish)(struct export_run *run, struct error *error);
    /* Optional: frees its state. */
    void (*release)(struct export_run *run);
};

/* Ends with NULL. */
const struct exporter *const *all_exporters(void);

/* Takes one recording in. */
void export_recording(const struct exporter *exporter, struct export_run *run, struct scan scan);
/* After the last one. Fails, having written nothing, if the export would be empty. */
bool export_finish(const struct exporter *exporter, struct export_run *run, struct error *error);
/* Frees all but the remarks. */
void export_release(const struct exporter *exporter, struct export_run *run);

/* With the kinds of core added up, as the export has them. */
static inline const char *export_event_name(const struct export_run *run, u32 event)
{
    return event < run->cores.names.count ? run->cores.names.items[event]
                                          : run->catalog->events.items[event];
}

/* For an input with nothing to export. `lack` completes "the input has no ...". Returns false. */
bool export_lacks(const struct export_run *run, const char *lack, const char *remedy,
                  struct error *error);

/* Given an amount for each of the catalog's events. Ties go by name. False if all are 0. */
bool largest_event(const struct catalog *catalog, const u64 *amounts, u32 *event);
/* The same for a format that holds one event, with a remark on those that are left out. */
bool export_choose_event(struct export_run *run, const u64 *amounts, const char *unit, u32 *event);
/* "exported 366 samples in 41 stacks": a count and its noun for one and for many, twice. */
void remark_on_export(struct export_run *run, u64 count, const char *one, const char *many,
                      const char *link, u64 other_count, const char *other_one,
                      const char *other_many);
