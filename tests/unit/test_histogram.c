#include "base/histogram.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"

static int ascending(const void *a, const void *b)
{
    return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

START_TEST(merged_percentiles_are_within_one_percent)
{
    enum {
        COUNT = 1000
    };
    CLEANUP(histogram_free) struct histogram first = {0}, second = {0};
    u64 values[COUNT], seed = (u64)_i;
    for (size_t i = 0; i < COUNT; i++)
        histogram_add(i % 4 ? &first : &second, values[i] = random_magnitude(&seed));
    histogram_merge(&first, &second);
    qsort(values, COUNT, sizeof *values, ascending);
    for (unsigned percent = 1; percent <= 100; percent++) {
        u64 exact = values[COUNT * percent / 100 - 1],
            found = histogram_percentile(&first, percent);
        ck_assert_uint_le(MAX(exact, found) - MIN(exact, found), exact / 100);
    }
    ck_assert_uint_eq(first.min, values[0]);
    ck_assert_uint_eq(first.max, values[COUNT - 1]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, merged_percentiles_are_within_one_percent, 0, 5);
}
