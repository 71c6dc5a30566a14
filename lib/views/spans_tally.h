/*
 * The state of the views that count and time spans. A row's key is the view's grouping of the
 * span's beginning, followed by words of the view's own.
 */
#pragma once

#include "views/spans.h"
#include "views/view.h"

enum {
    MAX_OWN_WORDS = 4
};

struct span_row {
    u64 count, unpaired;
    u64 self;
    struct histogram durations;
    /* The beginning of the longest span. */
    u64 longest_time;
    i32 longest_cpu, longest_tid; /* -1 if unknown */
};

struct span_tally {
    const struct view_setup *setup;
    const struct note_kind *unpaired_note;
    struct span_pairer *pairer;
    struct grouper grouper;
    unsigned group_words, own_words;
    struct hashmap numbers; /* of the rows, from 1, by key */
    VEC(struct span_row) rows;
    /* Where the spans of each row began: counts by row, module and offset. */
    struct hashmap origins;
};

/* The handler's context is the tally. `unpaired_note` may be NULL. */
struct span_tally *span_tally_new(const struct view_setup *setup, enum trace_span_kind kind,
                                  span_handler *handle, unsigned own_words,
                                  const struct note_kind *unpaired_note);

/* These serve as a view's add, end_recording and destroy. */
void span_tally_add(void *state, struct scan_worker *worker, const struct sample *sample);
void span_tally_end_recording(void *state, struct notes *notes);
void span_tally_destroy(void *state);

/* Counts a span that has a beginning, and returns the index of its row. */
size_t span_tally_count(struct span_tally *tally, struct scan_worker *worker,
                        const struct trace_span *span, const u64 *own_key);

/* Remembers where the span began, for add_origin_columns. */
void span_tally_origin(struct span_tally *tally, struct scan_worker *worker,
                       const struct trace_span *span, size_t index);

/* The columns that add_span_columns adds. */
enum span_column {
    SPAN_COUNT,
    SPAN_TIMED,
    SPAN_UNPAIRED,
    SPAN_TOTAL,
    SPAN_MEDIAN,
    SPAN_P99,
    SPAN_MAX,
    SPAN_HISTOGRAM,
    SPAN_COLUMNS,
};

/*
 * Ranks the rows by `weight`, or by their count if nothing was timed, which the table's remark then
 * says. Returns the first column.
 */
size_t add_span_columns(struct table *table, const struct span_tally *tally,
                        enum span_column weight);

/*
 * Adds the tally's rows to an empty table, so that their indexes agree, and calls `describe`, if
 * given, to fill in the view's own columns.
 */
void add_span_rows(struct table *table, const struct span_tally *tally, size_t span_columns,
                   size_t group_columns,
                   void (*describe)(const struct span_tally *tally, struct table *table, size_t row,
                                    const u64 *own_key));

/* Adds and fills in the function in which most of each row's spans began, and how many did. */
void add_origin_columns(struct table *table, const struct span_tally *tally, const char *prefix,
                        const char *title);
