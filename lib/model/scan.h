/* The three ways to go through a recording. Each decodes on all workers. */
#pragma once

#include "base/output.h"
#include "model/locator.h"
#include "model/recording.h"

/* What a worker knows beside the sample. */
struct scan_worker {
    unsigned number;
    const struct recording *recording;
    struct notes *notes; /* join the recording's at the end */
    struct locator locator;
};

struct scan {
    struct recording *recording;
    unsigned jobs;
    u32 kinds;
    /* Optional: samples that it refuses go no further. Runs on the workers. */
    bool (*accept)(void *context, struct scan_worker *worker, const struct sample *sample);
    void *accept_context;
    /* Optional: called from any worker after each chunk. */
    void (*progress)(void *context, size_t done, size_t total);
    void *progress_context;
};

typedef void sample_handler(void *context, struct scan_worker *worker, const struct sample *sample);

/*
 * `unordered` gets every sample, on the worker that decoded it. `ordered` then gets trace events
 * and gaps, one at a time and each stream's in order, on a worker numbered `jobs`. It also gets the
 * trace events that `accept` refused, marked `is_refused`. Either may be NULL.
 */
void scan_samples(const struct scan *scan, sample_handler *unordered, sample_handler *ordered,
                  void *context);

typedef void sample_printer(void *context, struct scan_worker *worker, const struct sample *sample,
                            struct buffer *out);

/* Prints on the workers and writes in the order of moments; ties keep the input's order. */
void scan_in_time_order(const struct scan *scan, sample_printer *print, void *context,
                        struct output *output);

/* Writes the listings of the sources that have one. False if none has. */
bool scan_listings(const struct scan *scan, bool json, struct output *output);
