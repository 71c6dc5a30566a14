/* Which code `annotate` lists: the functions that were named, or else the hottest. */
#pragma once

#include "aggregate/listing.h"
#include "views/view.h"

struct choice {
    struct code_listing listing; /* whole functions; if empty, a remark says why */
    bool *is_shown;              /* by instruction: not all are, of an inlined function's hosts */
    bool *has_event;             /* by event: whether it recorded anything in them */
};

struct choice choose_code(const struct view_run *run, struct notes *remarks);
void choice_free(struct choice *choice);
