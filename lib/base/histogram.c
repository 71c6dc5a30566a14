#include "base/histogram.h"

static u64 bucket_width(u64 value)
{
    return value < 128 ? 1 : BIT(57 - __builtin_clzll(value));
}

static void add_to_bucket(struct histogram *histogram, u64 low, u64 count)
{
    size_t first = 0, used = histogram->buckets.count;
    /* Written so that it compiles to conditional moves: latencies are not predictable. */
    for (size_t left = used; left > 1; left -= left / 2)
        first += histogram->buckets.items[first + left / 2].low <= low ? left / 2 : 0;
    if (used && histogram->buckets.items[first].low == low) {
        histogram->buckets.items[first].count += count;
        return;
    }
    first += used && histogram->buckets.items[first].low < low;
    vec_reserve(&histogram->buckets, used + 1);
    struct histogram_bucket *bucket = &histogram->buckets.items[first];
    memmove(bucket + 1, bucket, (histogram->buckets.count++ - first) * sizeof *bucket);
    *bucket = (struct histogram_bucket){low, count};
}

static void add_totals(struct histogram *histogram, u64 count, u64 sum, u64 min, u64 max)
{
    histogram->min = histogram->count ? MIN(histogram->min, min) : min;
    histogram->max = MAX(histogram->max, max);
    histogram->count += count;
    histogram->sum = add_saturating(histogram->sum, sum);
}

void histogram_add(struct histogram *histogram, u64 value)
{
    add_totals(histogram, 1, value, value, value);
    add_to_bucket(histogram, value & -bucket_width(value), 1);
}

void histogram_add_many(struct histogram *histogram, u64 value, u64 count)
{
    u64 sum;
    add_totals(histogram, count, __builtin_mul_overflow(value, count, &sum) ? UINT64_MAX : sum,
               value, value);
    add_to_bucket(histogram, value & -bucket_width(value), count);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    if (from->count)
        add_totals(into, from->count, from->sum, from->min, from->max);
    vec_each (bucket, &from->buckets)
        add_to_bucket(into, bucket->low, bucket->count);
}

u64 histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    u64 rank = (histogram->count * percent + 99) / 100, seen = 0;
    if (rank <= 1 || rank == histogram->count)
        return rank <= 1 ? histogram->min : histogram->max;
    vec_each (bucket, &histogram->buckets) {
        seen += bucket->count;
        if (seen >= rank) {
            u64 middle = bucket->low + bucket_width(bucket->low) / 2;
            return MIN(MAX(middle, histogram->min), histogram->max);
        }
    }
    return histogram->max;
}

void histogram_free(struct histogram *histogram)
{
    vec_free(&histogram->buckets);
}
