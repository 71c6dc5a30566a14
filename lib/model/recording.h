/*
 * One opened input: what a decoder's first pass learnt, and the sources that produce its samples.
 * A source is cut into chunks that can be decoded alone, in any order and on any thread.
 */
#pragma once

#include <stdatomic.h>

#include "base/input.h"
#include "base/notes.h"
#include "model/catalog.h"
#include "model/stack_series.h"
#include "model/tasks.h"

/* Where one worker's samples go. */
struct sink {
    void (*take)(struct sink *sink, const struct sample *sample);
    u32 kinds;       /* the kinds to deliver: a decoder skips the work for the others */
    unsigned worker; /* below the request's `jobs`; an index for a decoder's per-worker state */
    /* The order, times and threads of KIND_FLOW do not matter, so any of it may come as KIND_EDGE,
     * and at any time up to the source's `finish`. */
    bool takes_counts;
    struct notes notes;
    /* NULL unless it takes a series that follows the last sample that it took. */
    void (*take_series)(struct sink *sink, const struct stack_series *series);
};

static inline bool sink_wants(const struct sink *sink, enum sample_kind kind)
{
    return sink->kinds & KINDS(kind);
}

static inline void deliver(struct sink *sink, const struct sample *sample)
{
    if (sink_wants(sink, sample->kind))
        sink->take(sink, sample);
}

struct moment_ranges {
    VEC(struct moment_range) list;
};

/*
 * Embed this in the decoder's own state. Chunks are a few hundred kilobytes of input, their borders
 * never depend on the number of jobs, and those of one stream are numbered in that stream's order.
 */
struct source {
    size_t chunk_count;
    bool sequential; /* chunks must be decoded in order, on one thread */
    /* Trouble goes to sink->notes. May be called again for the same chunk, in a later pass. */
    void (*decode)(struct source *source, size_t chunk, struct sink *sink);
    /* Optional: called for each worker's sink, once all chunks of the scan are decoded. */
    void (*finish)(struct source *source, struct sink *sink);
    /* No sample of the chunk has an earlier moment. The closer, the less output is held back. */
    u64 (*first_moment)(const struct source *source, size_t chunk);
    /* Optional: none has a later one. */
    u64 (*last_moment)(const struct source *source, size_t chunk);
    /* Optional: the stream whose trace the chunk holds. */
    u32 (*stream)(const struct source *source, size_t chunk);
    /* Optional: adds, in any order, the times in which records may have been lost. */
    void (*find_losses)(const struct source *source, struct moment_ranges *losses);
    /* If set, `dump` prints this, chunk by chunk, in place of samples. For raw packets. */
    void (*list)(struct source *source, size_t chunk, bool json, struct buffer *out,
                 struct notes *notes);
    void (*close)(struct source *source);

    /* These are for the recording's `arriving` source. */
    size_t first_chunk; /* those before it have been scanned, and are gone */
    u64 horizon;        /* no chunk that has yet to come has an earlier moment */
    /* Replaces the chunks by the next batch; or, given a reason, adds all that are left. */
    bool (*advance)(struct source *source, const char *whole_because, struct error *error);
};

/* A line of `info`. */
struct fact {
    const char *key; /* in JSON; with spaces for underscores, the label in text */
    char *text;      /* NULL for a number */
    u64 number;
};

struct recorded_event {
    u32 event;
    char *settings;              /* how it was sampled, in words; may be NULL */
    const struct pmu_event *pmu; /* NULL unless the input is a perf.data */
};

struct identified_file {
    const char *path;
    struct build_id build_id;
};

/* A column of a text dump that is a table. Tables end with a NULL name. */
struct dump_column {
    const char *name;
    unsigned width;
};

/* Equal lengths of time, the first of which starts with the first sample. */
struct time_intervals {
    u64 start, length;
};

static inline u64 interval_number(const struct time_intervals *intervals, u64 time)
{
    return (MAX(time, intervals->start) - intervals->start) / intervals->length;
}

struct recording {
    struct input input;
    const char *format; /* the decoder's name */
    struct catalog *catalog;
    u16 machine; /* an ELF e_machine, or 0 */
    bool big_endian;
    u32 offers; /* the HAS_* bits that its samples can have: decides which views apply */
    struct time_intervals intervals; /* set before a scan that groups by time */
    struct tasks tasks;
    struct scheduling scheduling;
    struct notes notes;
    VEC(struct fact) facts;
    VEC(struct recorded_event) events;
    struct hashmap event_positions;               /* by the catalog's number: an index, plus one */
    VEC(struct identified_file) identified_files; /* as the input lists them */
    VEC(struct source *) sources;                 /* closed in reverse order */
    /* If set, the text dump has a heading, and payload values fill these columns in turn. */
    const struct dump_column *dump_columns;

    /* While more of a pipe is to come, its only source. Chunks, modules and tasks are then those of
     * the batches so far, and events are complete. */
    struct source *arriving;
    atomic_bool has_failed; /* after it was opened */
    struct error failure;
};

/* Takes over `input`. */
struct recording *recording_new(const struct input *input, struct catalog *catalog);
void recording_free(struct recording *recording);

/* Notes how its input ended, once that is known. */
bool recording_end_input(struct recording *recording, struct error *error);
/* Safe from any thread. The first failure is kept. */
void recording_fail(struct recording *recording, const struct error *error);

/* Forgets the chunks, and waits for the next. False if none will come. */
bool recording_next_batch(struct recording *recording);
/* Waits for all chunks. `reason` is a clause that tells the user why a pipe needs a spool. */
void recording_read_whole(struct recording *recording, const char *reason);

/* `settings` may be NULL. A name that this recording has already used gets a number: "cycles#2". */
bool recording_add_event(struct recording *recording, const char *name, const char *settings,
                         u32 *event, struct error *error);

/* Appends to the settings that `info` shows for the event. */
PRINTF_LIKE(3, 4)
void recording_describe_event(struct recording *recording, u32 event, const char *format, ...);

/* `key` is a literal. Giving it again replaces the value. */
PRINTF_LIKE(3, 4)
void fact_text(struct recording *recording, const char *key, const char *format, ...);
void fact_number(struct recording *recording, const char *key, u64 number);
