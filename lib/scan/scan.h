/* The ways to take a recording's samples to consumers. Each decodes on all workers. */
#pragma once

#include <stdatomic.h>

#include "base/output.h"
#include "scan/consumer.h"

typedef bool sample_test(void *context, struct scan_worker *worker, const struct sample *sample);

/* What a scan reads of a recording that is still arriving. */
enum scan_reach {
    REACH_WHOLE,       /* all of it, which is first read to its end, since more scans may follow */
    REACH_FIRST_BATCH, /* which has the earliest sample */
    REACH_BATCHES,     /* each as it comes; none can be read again */
};

struct scan {
    struct recording *recording;
    unsigned jobs;

    /* Optional, on the workers. A sample that `accept` refuses goes no further. One that `select`
     * refuses still reaches the consumers that ignore the selection. */
    sample_test *accept, *select;
    void *test_context;
    /* Optional, by event: the one that unordered consumers see in its place, after those tests. */
    const u32 *counted_events;

    /* Optional, for scan_samples: delivers samples that follow from the recording's, and returns
     * whether there were any. */
    bool (*derive)(void *context, const struct scan *scan, struct sink *sink);
    void *derive_context;
    bool wants_only_derived; /* so the recording's own are scanned only if there are none */

    /* Optional: called from any worker after each chunk. */
    void (*progress)(void *context, size_t done, size_t total);
    void *progress_context;
    /* Optional: once it is set, no further chunk is decoded. */
    const atomic_bool *cancel;
    /* Another scan counts what is wrong with these samples, so this one's notes are dropped. */
    bool is_quiet;
    /* Another may have: this one adds only the kinds of notes that the recording lacks. */
    bool follows_another;
    enum scan_reach reach;
};

void scan_samples(const struct scan *scan, struct consumer *const *consumers, size_t count);

/* The same, if a recording that is still arriving will get no further scan. */
static inline void scan_last_samples(struct scan scan, struct consumer *const *consumers,
                                     size_t count)
{
    scan.reach = REACH_BATCHES;
    scan_samples(&scan, consumers, count);
}

/*
 * The consumer prints each sample to its worker's `out`. The text is written in the order of
 * moments, and ties keep the input's order.
 */
void scan_in_time_order(const struct scan *scan, struct consumer *printer, struct output *output);

/* Gets whole lines, on one thread at a time. Returning false ends the scan. */
struct line_reader {
    bool (*read)(void *context, struct span lines);
    void *context;
    /* Optional: the scan is about to wait for more of a pipe. */
    bool (*pause)(void *context);
};

/*
 * The same, for a reader that keeps a state from line to line. A line may be any record, and stays
 * aligned if all sizes are. Each stream's lines keep their order even where its clock goes back.
 */
void scan_and_replay(const struct scan *scan, struct consumer *writer, struct line_reader reader);

/* For either: what the worker has written since its last line is one with this moment. */
void scan_end_line(struct scan_worker *worker, u64 moment);

/* Writes the listings of the sources that have one. False if none has. */
bool scan_listings(const struct scan *scan, bool json, struct output *output);
