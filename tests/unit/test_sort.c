/* The parallel sort against qsort. */
#include "base/alloc.h"
#include "base/sort.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"

static int compare(const void *a, const void *b)
{
    return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

START_TEST(sorts_as_qsort_does)
{
    static const size_t counts[] = {0, 1, 4096, 70001};
    static const u64 ranges[] = {1, 3, UINT64_MAX};
    const size_t count = counts[_i % 4];
    AUTO_FREE u64 *items = xcalloc(count + 1, sizeof *items);
    AUTO_FREE u64 *expected = xcalloc(count + 1, sizeof *items);
    u64 seed = 1;
    for (size_t i = 0; i < count; i++)
        items[i] = expected[i] = next_random(&seed) % ranges[_i / 4];
    qsort(expected, count, sizeof *items, compare);
    sort_in_parallel(items, count, sizeof *items, compare, 3);
    ck_assert(!memcmp(items, expected, (count + 1) * sizeof *items));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, sorts_as_qsort_does, 0, 12);
}
