#include "views/view.h"

extern const struct view functions_view, branches_view, mispredicts_view, blocks_view, calls_view,
    paths_view, modes_view, memory_view, fetch_view, tracepoints_view, interrupts_view,
    vmexits_view, faults_view, irqoff_view;

const struct view *const all_views[] = {
    &functions_view,  &branches_view, &mispredicts_view, &blocks_view, &calls_view,
    &paths_view,      &modes_view,    &memory_view,      &fetch_view,  &tracepoints_view,
    &interrupts_view, &vmexits_view,  &faults_view,      &irqoff_view, NULL,
};
