/* A row for each chosen instruction and event, for `annotate` and for the code on a page. */
#pragma once

#include "views/annotate_choice.h"

/* A view's `request`. */
void request_instruction_rows(struct view_run *run);

/* Adds the columns too. Shares are of a unit's samples. */
void add_instruction_rows(struct view_run *run, struct table *table, const struct choice *choice);
