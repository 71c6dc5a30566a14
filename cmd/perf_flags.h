/* The flags that perf's users type by habit. They are looked up only if a command lacks them. */
#pragma once

#include "base/types.h"

struct perf_flag {
    const char *commands; /* ours that know it, with spaces between */
    const char *name;
    char letter;
    /* With neither of the next two, the flag asks for what happens anyway. */
    const char *advice; /* it is refused with this */
    const char *option; /* it is this option of ours */
    const char *value;  /* with this value, if it takes none itself */
};

/* By `letter`, or if that is 0 by `name`. NULL if there is none. */
const struct perf_flag *find_perf_flag(const char *command, struct span name, char letter);
