/* Numbered tasks on several threads. The calling thread is worker 0. */
#pragma once

#include "base/types.h"

enum {
    MAX_JOBS = 1024
};

/* The CPUs that this process may run on, within its control group's quota and MAX_JOBS. */
unsigned available_cpus(void);

/* Runs tasks 0 to count - 1, in any order. */
void run_parallel(unsigned jobs, size_t count,
                  void (*task)(void *context, unsigned worker, size_t index), void *context);

/*
 * `produce` runs in parallel; `consume` gets each result in order, one at a time, and stops the
 * run by returning false. A result waits in one of pipeline_slots(jobs) slots that the caller owns.
 */
struct pipeline {
    void (*produce)(void *context, unsigned worker, size_t index, size_t slot);
    bool (*consume)(void *context, size_t index, size_t slot);
    void *context;
};

static inline size_t pipeline_slots(unsigned jobs)
{
    return jobs + (size_t)jobs / 4 + 2;
}

bool run_pipeline(unsigned jobs, size_t count, const struct pipeline *pipeline);
