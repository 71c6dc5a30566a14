/* Sorting on several threads, for the rows of a large export. */
#pragma once

#include "base/types.h"

/* As qsort, but equal items come in any order. */
void sort_in_parallel(void *items, size_t count, size_t size,
                      int (*compare)(const void *, const void *), unsigned jobs);

#define vec_sort_in_parallel(vec, compare, jobs) \
    sort_in_parallel((vec)->items, (vec)->count, sizeof *(vec)->items, compare, jobs)
