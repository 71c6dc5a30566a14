/* Each event's total, old and new. */
#pragma once

#include "diff/state.h"

/* Gives the comparison its totals and their headlines. A total that is over the limit counts as a
 * regression, and is the worst one only if no row is. */
void compare_totals(const struct comparer *comparer, struct comparison *comparison);
