/*
 * The TSC at the current packet. TSC packets give it, MTC packets advance it exactly once a TMA has
 * tied the two clocks together, and CYC packets estimate it in between. All zero knows no time.
 */
#pragma once

#include "decoders/pt/config.h"

struct clock {
    bool known;
    u64 anchor; /* the TSC at the last packet that gave it */
    u64 cycles; /* since then: add CYC payloads here */
    u64 floor;  /* an earlier estimate, which time does not go back from */
    u8 core_ratio;
    /* Since the last TMA: */
    u64 crystal_start, crystal_ticks;
    u8 last_mtc;
    u8 mtc_mask; /* the bits of `last_mtc` that are known; 0 without a TMA */
};

/* `reference` supplies the top byte, which the packet lacks. */
void clock_tsc(struct clock *clock, const struct timing *timing, u64 payload, u64 reference);
void clock_tma(struct clock *clock, const struct timing *timing, u64 payload);
void clock_mtc(struct clock *clock, const struct timing *timing, u64 payload);
void clock_cbr(struct clock *clock, const struct timing *timing, u8 ratio);

u64 clock_now(const struct clock *clock, const struct timing *timing);
