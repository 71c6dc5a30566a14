/* Counts what a recording holds, and how much of its branch data is doubtful. */
#pragma once

#include "views/view.h"

struct event_census {
    u64 samples;
    u64 branches;            /* without padding */
    u64 mispredicts, judged; /* the latter are known to be predicted or mispredicted */
    u64 trace_events;
    bool has_branches;
};

struct census {
    VEC(struct event_census) events; /* by the catalog's numbers */
    u32 kinds;
    u32 seen, offered; /* HAS_* bits: what samples had, and what recordings said they might */
    u64 first_time, last_time; /* with HAS_TIME */
    u64 duration;              /* summed over recordings, whose clocks may be unrelated */

    u64 backward_ranges, wrong_path_branches, impossible_repeats;
    struct hashmap self_loops; /* by (from, to): how often as the newest pair, and deeper */
};

void census_init(struct census *census);
void census_free(struct census *census);
void census_add(struct census *census, const struct sample *sample);
/* Empties `from`. */
void census_merge(struct census *into, struct census *from);

/* The sum over all events. */
struct event_census census_total(const struct census *census);

/* Whether the samples have the kind of data that the view takes. */
bool census_suits(const struct census *census, const struct view *view);

void census_note_doubts(const struct census *census, struct notes *notes);
