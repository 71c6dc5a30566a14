#include "decoders/pt/clock.h"

enum {
    TSC_BITS = 56,
    TMA_CRYSTAL_BITS = 16,
    /* A TSC packet further than this behind the last exact time means that the counter was set. */
    MAX_SLIP = 1 << 12,
};

u64 clock_now(const struct clock *clock, const struct timing *timing)
{
    u64 estimate = clock->anchor;
    if (clock->cycles && clock->core_ratio)
        estimate += clock->cycles * timing->nominal_ratio / clock->core_ratio;
    return MAX(estimate, clock->floor);
}

static void set_anchor(struct clock *clock, const struct timing *timing, u64 tsc)
{
    clock->floor = clock_now(clock, timing);
    clock->anchor = tsc;
    clock->cycles = 0;
}

void clock_tsc(struct clock *clock, const struct timing *timing, u64 payload, u64 reference)
{
    i64 ahead = (i64)((payload - reference) << (64 - TSC_BITS)) >> (64 - TSC_BITS);
    u64 tsc = ahead < 0 && (u64)-ahead > reference ? payload : reference + (u64)ahead;
    bool starts_afresh = !clock->known || tsc + MAX_SLIP < clock->anchor;
    set_anchor(clock, timing, tsc);
    if (starts_afresh)
        clock->floor = 0;
    clock->known = true;
    clock->mtc_mask = 0;
}

static u64 crystal_to_tsc(const struct timing *timing, u64 ticks)
{
    return ticks * timing->ratio_numerator / timing->ratio_denominator;
}

void clock_tma(struct clock *clock, const struct timing *timing, u64 payload)
{
    if (!clock->known || !timing->ratio_numerator || !timing->ratio_denominator)
        return;
    u64 crystal = bits_of(payload, 0, TMA_CRYSTAL_BITS), fast = bits_of(payload, 24, 9);
    clock->crystal_start =
        clock->anchor - fast - crystal_to_tsc(timing, crystal % BIT(timing->mtc_period));
    clock->crystal_ticks = 0;
    clock->last_mtc = (u8)(crystal >> timing->mtc_period);
    clock->mtc_mask = (u8)((BIT(TMA_CRYSTAL_BITS) - 1) >> timing->mtc_period);
}

void clock_mtc(struct clock *clock, const struct timing *timing, u64 payload)
{
    if (!clock->mtc_mask)
        return;
    /* An MTC reports a change, so an equal value means that it went all the way round. */
    u64 periods = ((payload - clock->last_mtc - 1) & clock->mtc_mask) + 1;
    clock->crystal_ticks += periods << timing->mtc_period;
    clock->last_mtc = (u8)payload;
    clock->mtc_mask = UINT8_MAX;
    set_anchor(clock, timing, clock->crystal_start + crystal_to_tsc(timing, clock->crystal_ticks));
}

void clock_cbr(struct clock *clock, const struct timing *timing, u8 ratio)
{
    /* The cycles so far ran at the old speed. */
    if (clock->core_ratio && clock->core_ratio != ratio && clock->cycles)
        set_anchor(clock, timing, clock_now(clock, timing));
    clock->core_ratio = ratio;
}
