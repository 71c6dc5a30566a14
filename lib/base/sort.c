/* A fixed number of quicksort's splits, and then qsort on each part, so no input makes it slow. */
#include "base/sort.h"

#include "base/alloc.h"
#include "base/workers.h"

enum {
    SMALLEST_PART = 1 << 12,
    MOST_PARTS = 256,
    PIVOT_CANDIDATES = 15,
};

struct part {
    u8 *items;
    size_t count;
};

struct sorting {
    size_t size;
    int (*compare)(const void *, const void *);
    size_t stride; /* between the parts that there are so far */
    struct part parts[MOST_PARTS];
};

static void split_part(void *context, UNUSED unsigned worker, size_t index)
{
    struct sorting *sorting = context;
    struct part *part = &sorting->parts[index * sorting->stride];
    const size_t size = sorting->size;
    if (part->count < SMALLEST_PART)
        return;
    AUTO_FREE u8 *spare = xreallocarray(NULL, PIVOT_CANDIDATES, size);
    for (size_t i = 0; i < PIVOT_CANDIDATES; i++)
        memcpy(spare + i * size, part->items + part->count / PIVOT_CANDIDATES * i * size, size);
    qsort(spare, PIVOT_CANDIDATES, size, sorting->compare);
    const u8 *pivot = spare + PIVOT_CANDIDATES / 2 * size;
    u8 *low = part->items, *high = low + part->count * size;
    for (;; low += size, high -= size) {
        while (low < high && sorting->compare(low, pivot) < 0)
            low += size;
        while (low < high && sorting->compare(high - size, pivot) >= 0)
            high -= size;
        if (low == high)
            break;
        memcpy(spare, low, size);
        memcpy(low, high - size, size);
        memcpy(high - size, spare, size);
    }
    size_t below = (size_t)(low - part->items) / size;
    part[sorting->stride / 2] = (struct part){low, part->count - below};
    part->count = below;
}

static void sort_part(void *context, UNUSED unsigned worker, size_t index)
{
    const struct sorting *sorting = context;
    const struct part *part = &sorting->parts[index];
    if (part->count > 1)
        qsort(part->items, part->count, sorting->size, sorting->compare);
}

void sort_in_parallel(void *items, size_t count, size_t size,
                      int (*compare)(const void *, const void *), unsigned jobs)
{
    struct sorting sorting = {size, compare, MOST_PARTS, {{items, count}}};
    jobs = (unsigned)MIN(jobs, count / SMALLEST_PART + 1);
    for (; sorting.stride > 1; sorting.stride /= 2)
        run_parallel(jobs, MOST_PARTS / sorting.stride, split_part, &sorting);
    run_parallel(jobs, MOST_PARTS, sort_part, &sorting);
}
