/* `diff --format html`: the comparison, and a flame graph of what changed. */
#pragma once

#include "cmd/session.h"
#include "diff/compare.h"

/* Adds the view whose table is a side's stacks. It changes the rows of no other. */
bool request_compared_stacks(struct query *query, struct error *error);

/* There is a flame graph if both `stacks` have rows. Either may be NULL. */
void diff_html(struct session *session, const struct comparison *comparison,
               const struct table *const stacks[SIDES], struct comparison_options options);
