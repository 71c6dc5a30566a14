/*
 * Percentiles that can be merged. Values below 128 are kept exactly; larger ones fall in 64 buckets
 * to the power of two, so a percentile is off by less than 1%. Only used buckets take memory.
 * All zero is empty.
 */
#pragma once

#include "base/vec.h"

struct histogram_bucket {
    u64 low; /* the smallest value that it can hold */
    u64 count;
};

struct histogram {
    u64 count, sum, min, max;
    VEC(struct histogram_bucket) buckets; /* ascending */
};

void histogram_add(struct histogram *histogram, u64 value);
/* `count` is at least 1. */
void histogram_add_many(struct histogram *histogram, u64 value, u64 count);
void histogram_merge(struct histogram *into, const struct histogram *from);
/* The nearest-rank percentile, for `percent` from 1 to 100. 0 if the histogram is empty. */
u64 histogram_percentile(const struct histogram *histogram, unsigned percent);
void histogram_free(struct histogram *histogram);
