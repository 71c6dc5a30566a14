/* How a trace's ticks become times, and what orders its samples where they cannot. */
#pragma once

#include "auxtrace/trace.h"
#include "model/tsc.h"

/* perf's conversion if there is one, or else a frequency. All zero gives no times. */
struct tick_rate {
    struct tsc_conversion conversion;
    u64 hz;
};

static inline bool tick_rate_is_known(const struct tick_rate *rate)
{
    return rate->conversion.multiplier || rate->hz;
}

static inline u64 ticks_to_nanoseconds(const struct tick_rate *rate, u64 ticks)
{
    return rate->conversion.multiplier ? convert_tsc(&rate->conversion, ticks)
                                       : (u64)((unsigned __int128)ticks * 1000000000 / rate->hz);
}

/* What a sample's moment is. */
enum moments {
    MOMENTS_ARE_TIMES,
    MOMENTS_ARE_OFFSETS,
    /* The recording's other records have times and the trace has none, so it follows them all. */
    MOMENTS_COME_LAST,
};

/* `aux` is NULL for a file that holds nothing but the trace. */
static inline enum moments moments_for(const struct aux_data *aux, bool has_times)
{
    if (aux && !aux->timed)
        return MOMENTS_ARE_OFFSETS;
    return has_times ? MOMENTS_ARE_TIMES : aux ? MOMENTS_COME_LAST : MOMENTS_ARE_OFFSETS;
}

/* For moments that are not times. */
static inline u64 moment_of_position(enum moments moments, const struct trace *trace, u64 position)
{
    return (moments == MOMENTS_COME_LAST ? BIT(63) : 0) + trace_file_offset(trace, position);
}
