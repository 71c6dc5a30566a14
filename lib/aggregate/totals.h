/* Counts what a recording holds, and how much of its branch data is doubtful. */
#pragma once

#include "aggregate/activity.h"
#include "aggregate/repeats.h"
#include "base/vectors.h"
#include "scan/consumer.h"

struct event_totals {
    u64 samples;
    u64 readings;            /* those of them that another event's sample brought along */
    u64 branches;            /* all entries but padding */
    u64 call_stack_entries;  /* those of them that count no executions */
    u64 mispredicts, judged; /* the latter are known to be predicted or mispredicted */
    u64 trace_events;
    bool has_branches;
};

/* All zero is empty. */
struct totals {
    VEC(struct event_totals) events; /* by the catalog's numbers */
    u32 kinds;
    u32 seen, offered; /* HAS_* bits: what samples had, and what recordings said they might */
    u64 first_time, last_time; /* with HAS_TIME */
    u64 duration;              /* summed over recordings, whose clocks may be unrelated */
    u64 backward_ranges, wrong_path_branches;
    struct repeats repeats;
    struct activity *activity; /* NULL unless it was asked for, and of one recording alone */
    unsigned recordings;
    enum vectors vectors; /* that it may count with */
};

/* Its state is a struct totals. It takes these kinds at least; a copy may take more.
 * With any context but NULL, it also keeps the activity. */
extern const struct consumer_type totals_consumer;

void totals_free(struct totals *totals);
/* Adds the totals of one recording, which it empties, and notes what is doubtful in them. */
void totals_add_recording(struct totals *all, struct totals *one, struct recording *recording);

/* The sum over all events. A sample counts once, however many counters it read. */
struct event_totals totals_sum(const struct totals *totals);
