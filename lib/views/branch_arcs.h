/* The branches and mispredicts views as arcs, for comparing two recordings: see table/arcs.h. */
#pragma once

#include "views/branch_table.h"

/* In place of add_branch_rows. Returns whether any branch has a prediction. */
bool add_branch_arcs(const struct view_run *run, struct table *table,
                     const struct branch_layout *layout);
