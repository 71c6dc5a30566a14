/*
 * Gives each record its moment, the same way in the first pass and in the workers. A record with a
 * time has that. One without follows the latest time before it in the file. In a file with no times
 * at all, the clock counts records.
 */
#pragma once

#include "decoders/perf/perf.h"

static inline u64 clock_tick(const struct perf_data *perf, u64 *clock, bool has_time, u64 time)
{
    if (!has_time)
        return perf->timed ? *clock : ++*clock;
    *clock = MAX(*clock, time + 1);
    return time;
}
