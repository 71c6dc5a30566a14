/* Whether threads fight over a cache line for the same bytes (true) or for different ones (false).
 */
#pragma once

#include "aggregate/sharing.h"

/* Counts of contended loads. The samples need not tell of all. */
struct sharing_votes {
    u64 of_true, of_false;
};

struct sharing_votes judge_sharing(const struct shared_line *line);
