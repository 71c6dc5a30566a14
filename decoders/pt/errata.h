/*
 * The faults of Intel's CPUs that only the model can tell from a sound trace. Those that show in
 * the packets themselves are allowed for on every CPU.
 */
#pragma once

#include "base/types.h"

enum {
    /* BDM64: the branch just before a transaction aborts may be recorded wrongly. */
    ERRATUM_BRANCH_BEFORE_ABORT = 1 << 0,
    /* SKD007: an OVF may take the place of a CYC's second byte. */
    ERRATUM_CUT_CYC = 1 << 1,
    /* SKD022: a VM entry that turns tracing off has a FUP, as if it had not run. */
    ERRATUM_FUP_AT_VM_ENTRY = 1 << 2,
    /* SKZ84: in a guest with a TSC of its own, a TMA is garbage and a byte too long. */
    ERRATUM_LONG_TMA = 1 << 3,
};

/* False in a build without libipt, which knows only ERRATUM_LONG_TMA. */
extern const bool knows_all_errata;

unsigned errata_of_cpu(u64 family, u64 model);

/* Intel's name of the erratum that has this bit. */
const char *erratum_name(unsigned bit);
