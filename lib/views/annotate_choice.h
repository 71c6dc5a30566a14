/* Which code is listed: the functions that were named, or else the hottest. */
#pragma once

#include "aggregate/listing.h"
#include "views/view.h"

struct choice {
    struct code_listing listing; /* whole functions; if empty, a remark says why */
    bool *is_shown;              /* by instruction: not all are, of an inlined function's hosts */
    size_t units;
    /* By event and unit: whether it recorded anything there. NULL for an event that is not listed.
     */
    bool **units_of_event;
    size_t events;
};

static inline bool choice_shows(const struct choice *choice, u32 event, size_t index)
{
    return choice->is_shown[index] &&
           choice->units_of_event[event][choice->listing.list.items[index].unit];
}

/* For `annotate`: one unit. */
struct choice choose_code(const struct view_run *run, struct notes *remarks);
/* A unit for each of the hottest functions, as far as `run->shown` rows reach. */
struct choice choose_hot_code(const struct view_run *run, struct notes *remarks);
void choice_free(struct choice *choice);
