/* The kernel's records other than samples: mappings, tasks, switches, losses. */
#pragma once

#include "decoders/perf/perf.h"

/* Not every LOST_SAMPLES record tells of a new loss. */
enum lost_samples {
    LOST_BY_HARDWARE,
    LOST_IN_TOTAL, /* what LOST records have told, as newer perf adds it up when it ends */
    LEFT_OUT_BY_FILTER,
};

struct sideband {
    struct sample sample; /* `moment` is set only with HAS_TIME */
    struct task_change change;
    struct thread_switch thread_switch;
    struct record record;   /* without its trailer */
    enum lost_samples loss; /* of a LOST_SAMPLES record */
    bool big_endian;
};

/* False if the record is too short for its type. The type must be below KERNEL_RECORD_END. */
bool parse_sideband(const struct perf_data *perf, const struct record *record,
                    struct sideband *out);

/* first_pass.c: takes what the first pass needs from it, once it has a moment. */
bool index_sideband(struct perf_data *perf, const struct sideband *sideband, struct error *error);
void report_losses(struct perf_data *perf);
