/* When a recording's samples and traces begin and end, for a scan that must know it ahead. */
#pragma once

#include "scan/scan.h"

struct time_span {
    bool is_known; /* false if nothing has a time */
    u64 first, last;
};

/*
 * The scan's tests play no part. `first` is exact. So is `last`, unless it has reached `enough`:
 * in some inputs only a whole pass finds the very last time.
 */
struct time_span find_time_span(const struct scan *scan, u64 enough);
