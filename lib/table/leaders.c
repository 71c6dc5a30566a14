#include "table/leaders.h"

struct leaders leaders_start(struct table *table, size_t shown)
{
    return (struct leaders){table, shown,
                            xcalloc(table->events.count, sizeof(struct event_leaders))};
}

void leaders_free(struct leaders *leaders)
{
    for (size_t i = 0; i < leaders->table->events.count; i++)
        vec_free(&leaders->events[i].weights);
    free(leaders->events);
}

static int descending(const void *a, const void *b)
{
    return COMPARE(*(const u64 *)b, *(const u64 *)a);
}

bool leaders_admit(struct leaders *leaders, u32 event, u64 weight, u64 observations)
{
    struct event_leaders *best = &leaders->events[event];
    if (weight < best->floor) {
        struct table_event *totals = &leaders->table->events.items[event];
        totals->rows++;
        totals->weight = add_saturating(totals->weight, weight);
        totals->observations += observations;
        return false;
    }
    if (!leaders->shown || weight == best->floor)
        return true;
    vec_push(&best->weights, weight);
    if (best->weights.count > leaders->shown + leaders->shown / 2) {
        vec_sort(&best->weights, descending);
        best->weights.count = leaders->shown;
        best->floor = *vec_last(&best->weights);
    }
    return true;
}
