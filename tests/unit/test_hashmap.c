#include "base/pool.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"

enum {
    KEYS = 200000
};

/* Large enough for the table to move to huge pages. Key 0 is all zero. */
START_TEST(merged_counts_equal_an_array)
{
    static u64 expected[KEYS];
    struct hashmap maps[2];
    u64 seed = 2, distinct = 0, listed = 0;
    hashmap_init(&maps[0], 2, 1);
    hashmap_init(&maps[1], 2, 1);
    for (u64 i = 0; i < 2 * (u64)KEYS; i++) {
        u64 number = i < 6 ? 0 : next_random(&seed) % KEYS;
        distinct += !expected[number]++;
        ++*hashmap_put(&maps[i % 3 > 0], (u64[]){number % 7, number / 7});
    }
    hashmap_merge(&maps[0], &maps[1], NULL);
    u64 wrong = 0;
    for (u64 number = 0; number < KEYS; number++) {
        const u64 *count = hashmap_get(&maps[0], (u64[]){number % 7, number / 7});
        wrong += count ? *count != expected[number] || !*count : expected[number];
    }
    hashmap_each (slot, &maps[0])
        listed++;
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(listed, distinct);
    ck_assert_uint_eq(maps[0].count, distinct);
    ck_assert_uint_eq(maps[1].count, 0);
    hashmap_free(&maps[0]);
}
END_TEST

static void keep_lower(void *into, void *from)
{
    *(u64 *)into = MIN(*(u64 *)into, *(u64 *)from);
}

START_TEST(only_the_keys_of_both_maps_are_combined)
{
    struct hashmap maps[2];
    for (u64 side = 0; side < 2; side++) {
        hashmap_init(&maps[side], 1, 1);
        *hashmap_put(&maps[side], &side) = 10 + side;
        *hashmap_put(&maps[side], &(u64){2}) = 21 - side;
    }
    hashmap_merge(&maps[_i], &maps[!_i], keep_lower);
    static const u64 expected[] = {10, 11, 20};
    for (u64 key = 0; key < ARRAY_SIZE(expected); key++)
        ck_assert_uint_eq(*hashmap_get(&maps[_i], &key), expected[key]);
    hashmap_free(&maps[_i]);
}
END_TEST

START_TEST(equal_strings_share_an_address)
{
    CLEANUP(pool_free) struct pool pool = {0};
    const char *word = pool_intern(&pool, span_of("a long enough word"));
    const char *with_nul = pool_intern(&pool, (struct span){(const u8 *)word, strlen(word) + 1});
    ck_assert_ptr_eq(pool_intern(&pool, span_of(with_nul)), word);
    ck_assert_ptr_ne(with_nul, word);
    ck_assert_uint_eq(pooled_size(with_nul), 19);
    ck_assert_str_eq(pool_intern(&pool, (struct span){0}), "");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, merged_counts_equal_an_array);
    tcase_add_loop_test(tests, only_the_keys_of_both_maps_are_combined, 0, 2);
    tcase_add_test(tests, equal_strings_share_an_address);
}
