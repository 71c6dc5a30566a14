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

static void raise_floor(struct event_leaders *best, size_t shown)
{
    vec_sort(&best->weights, descending);
    best->weights.count = shown;
    best->floor = *vec_last(&best->weights);
}

void leaders_settle(struct leaders *leaders)
{
    for (size_t i = 0; leaders->shown && i < leaders->table->events.count; i++)
        if (leaders->events[i].weights.count >= leaders->shown)
            raise_floor(&leaders->events[i], leaders->shown);
    leaders->shown = 0;
}

bool leaders_consider(struct leaders *leaders, u32 event, u64 weight)
{
    struct event_leaders *best = &leaders->events[event];
    if (weight < best->floor)
        return false;
    if (!leaders->shown || weight == best->floor)
        return true;
    vec_push(&best->weights, weight);
    if (best->weights.count > leaders->shown + leaders->shown / 2)
        raise_floor(best, leaders->shown);
    return true;
}

struct ranked {
    double priority;
    u32 position;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    int order = COMPARE(b->priority, a->priority);
    return order ? order : COMPARE(a->position, b->position);
}

void mark_foremost(const double *priorities, const u32 *order, size_t count, size_t most,
                   bool *marks)
{
    AUTO_FREE struct ranked *ranking = xcalloc(count, sizeof *ranking);
    for (u32 i = 0; i < count; i++)
        ranking[i] = (struct ranked){priorities[order[i]], i};
    if (most < count)
        qsort(ranking, count, sizeof *ranking, compare_ranked);
    for (size_t i = 0; i < MIN(most, count); i++)
        marks[order[ranking[i].position]] = true;
}
