#include "views/view.h"

extern const struct view functions_view, tree_view, callers_view, branches_view, mispredicts_view,
    blocks_view, calls_view, paths_view, modes_view, memory_view, fetch_view, tracepoints_view,
    interrupts_view, vmexits_view, faults_view, irqoff_view, loops_view, durations_view,
    offcpu_view, counters_view, sharing_view;

const struct view *const all_views[] = {
    &functions_view,  &branches_view, &mispredicts_view, &blocks_view, &calls_view,
    &paths_view,      &modes_view,    &memory_view,      &fetch_view,  &tracepoints_view,
    &interrupts_view, &vmexits_view,  &faults_view,      &irqoff_view, &tree_view,
    &callers_view,    &loops_view,    &durations_view,   &offcpu_view, &counters_view,
    &sharing_view,    NULL,
};

static bool has_several_events(const struct totals *totals)
{
    size_t count = 0;
    vec_each (event, &totals->events)
        count += event->samples != 0;
    return count > 1;
}

bool view_suits(const struct view *view, const struct totals *totals)
{
    if (view->has_event_columns && !has_several_events(totals))
        return false;
    u32 has = totals->seen, kinds = totals->kinds;
    /* A trace's branches are not decoded just to be counted, so there the offer has to do. */
    if ((totals->offered & HAS_TRACE) && (totals->offered & HAS_BRANCHES)) {
        has |= HAS_BRANCHES | HAS_EXECUTED_BRANCHES | HAS_HISTORY;
        kinds |= KINDS(KIND_FLOW);
    }
    if (totals->offered & view->needs & (HAS_TRANSFERS | HAS_WAIT))
        return true;
    return (kinds & view->kinds) && (has & view->needs) && (has & view->suits) == view->suits;
}
