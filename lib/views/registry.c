#include "views/view.h"

/* Weak while views are being added. */
extern const struct view functions_view __attribute__((weak)), branches_view __attribute__((weak)),
    mispredicts_view __attribute__((weak)), blocks_view __attribute__((weak)),
    calls_view __attribute__((weak)), paths_view __attribute__((weak)),
    modes_view __attribute__((weak)), memory_view __attribute__((weak)),
    fetch_view __attribute__((weak)), tracepoints_view __attribute__((weak)),
    interrupts_view __attribute__((weak)), vmexits_view __attribute__((weak)),
    faults_view __attribute__((weak)), irqoff_view __attribute__((weak));

const struct view *const *all_views(void)
{
    const struct view *const known[] = {
        &functions_view,  &branches_view, &mispredicts_view, &blocks_view, &calls_view,
        &paths_view,      &modes_view,    &memory_view,      &fetch_view,  &tracepoints_view,
        &interrupts_view, &vmexits_view,  &faults_view,      &irqoff_view};
    static const struct view *present[ARRAY_SIZE(known) + 1];
    for (size_t i = 0, count = 0; i < ARRAY_SIZE(known); i++)
        if (known[i])
            present[count++] = known[i];
    return present;
}
