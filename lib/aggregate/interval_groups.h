/*
 * Counts and times intervals. A row's key is the grouping of the interval's beginning, followed by
 * words that its rules choose.
 */
#pragma once

#include "aggregate/groups.h"
#include "aggregate/intervals.h"
#include "base/histogram.h"
#include "base/map.h"

enum {
    MAX_OWN_WORDS = 4
};

struct interval_rules {
    enum interval_kind kind;
    unsigned own_words;
    /* For an interval that has a beginning: fills in its own words, and may add to the sample that
     * is grouped, which is a copy of the beginning. Returns false to leave the interval out. */
    bool (*classify)(struct scan_worker *worker, const struct trace_interval *interval,
                     struct sample *grouped, u64 *own_key);
    bool keeps_origins;
    const struct note_kind *unpaired_note; /* may be NULL */
};

struct interval_row {
    u64 count, unpaired;
    u64 self;
    struct histogram durations;
    /* The beginning of the longest interval. */
    u64 longest_time;
    i32 longest_cpu, longest_tid; /* -1 if unknown */
};

struct origin_key {
    u32 row, module;
    u64 offset;
};

struct interval_groups {
    const struct interval_rules *rules;
    struct interval_pairer *pairer;
    struct groups numbers; /* of the rows, from 1 */
    VEC(struct interval_row) rows;
    MAP(struct origin_key, u64) origins; /* how many of a row's intervals began at each place */
};

struct interval_groups *interval_groups_new(const struct group_setup *setup,
                                            const struct interval_rules *rules);
/* From 1. Adds the row if it is new. */
size_t interval_row_number(struct interval_groups *groups, const u64 *key);
void interval_groups_take(void *state, struct scan_worker *worker, const struct sample *sample);
void interval_groups_end_recording(void *state, struct notes *notes);
void interval_groups_destroy(void *state);

/* The members of a consumer_type, but for a `create` that calls interval_groups_new. */
#define INTERVAL_CONSUMER                                                                       \
    .kinds = KINDS(KIND_EVENT) | KINDS(KIND_GAP), .needs = HAS_TRACE_EVENT, .is_ordered = true, \
    .take = interval_groups_take, .end_recording = interval_groups_end_recording,               \
    .destroy = interval_groups_destroy

struct origin {
    struct place place;
    u64 count; /* 0 if no interval had an address */
};

/* For each row, the function in which most of its intervals began. The caller frees them. */
struct origin *commonest_origins(const struct interval_groups *groups, struct symbols *symbols);
