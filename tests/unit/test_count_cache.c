/* Whatever the cache cannot hold, it must spill: nothing is lost, and nothing counted twice. */
#include "base/alloc.h"
#include "base/count_cache.h"
#include "tests/unit/unit.h"

/* The smallest cache has room for at most 131,072. */
enum {
    KEYS = 300000,
    HOT_COUNT = 200000
};

struct sums {
    u64 count, mispredicts, cycles, timed;
};

struct spilled {
    struct count_cache cache;
    struct sums sums[KEYS];
    size_t spills;
};

static void spill(struct count_cache *cache, const struct cache_entry *entry)
{
    struct spilled *spilled = CONTAINER_OF(cache, struct spilled, cache);
    if (entry->from >= KEYS || entry->to != 7 * entry->from || entry->tag != 1 + entry->from % 3)
        ck_abort_msg("a key that was never counted");
    struct sums *sums = &spilled->sums[entry->from];
    *sums = (struct sums){sums->count + entry_count(entry),
                          sums->mispredicts + entry_mispredicts(entry),
                          sums->cycles + entry->cycles, sums->timed + entry->timed};
    spilled->spills++;
}

static void put(struct spilled *spilled, u32 key, u32 missed, u32 cycles)
{
    count_cache_put(&spilled->cache, key, 7 * key, 1 + key % 3, missed, cycles,
                    spilled->cache.is_timed);
}

static void drain(struct count_cache *cache)
{
    count_cache_settle(cache);
    for (size_t slot = 0; slot < count_cache_slots(cache); slot++) {
        struct cache_entry entry = count_cache_entry(cache, slot);
        if (entry.tag)
            spill(cache, &entry);
    }
}

START_TEST(full_buckets_spill)
{
    const bool timed = _i;
    AUTO_FREE struct spilled *spilled = NEW_ALIGNED(struct spilled);
    count_cache_init(&spilled->cache, 0, timed, spill);
    for (u32 round = 0; round < 3; round++) {
        if (round == 2) {
            ck_assert_uint_ge(spilled->spills, KEYS / 2);
            count_cache_grow(&spilled->cache, CACHES_BYTES);
        }
        for (u32 key = 0; key < KEYS; key++)
            put(spilled, key, round == key % 4, round * 5);
    }
    drain(&spilled->cache);

    size_t wrong = 0;
    for (u32 key = 0; key < KEYS; key++)
        wrong += memcmp(&spilled->sums[key],
                        &(struct sums){3, key % 4 < 3, timed ? 15 : 0, timed ? 2 : 0},
                        sizeof(struct sums)) != 0;
    ck_assert_uint_eq(wrong, 0);
    count_cache_free(&spilled->cache);
}
END_TEST

START_TEST(counts_spill_before_they_overflow)
{
    AUTO_FREE struct spilled *spilled = NEW_ALIGNED(struct spilled);
    count_cache_init(&spilled->cache, 0, true, spill);
    for (u32 i = 0; i < HOT_COUNT; i++)
        put(spilled, 5, 1, UINT16_MAX);
    drain(&spilled->cache);
    ck_assert_uint_eq(spilled->sums[5].count, HOT_COUNT);
    ck_assert_uint_eq(spilled->sums[5].mispredicts, HOT_COUNT);
    ck_assert_uint_eq(spilled->sums[5].cycles, (u64)HOT_COUNT * UINT16_MAX);
    count_cache_free(&spilled->cache);
}
END_TEST

/* Otherwise the runs that are meant for the narrower loops would test the widest once more. */
START_TEST(a_hidden_feature_is_not_used)
{
    const char *hidden = getenv("HIDDEN_FEATURE");
    ck_assert_int_le(widest_vectors(),
                     hidden && !strcmp(hidden, "AVX2") ? VECTORS_PLAIN : VECTORS_AVX2);
}
END_TEST

void add_tests(TCase *tests)
{
    if (getenv("HIDDEN_FEATURE"))
        tcase_add_test(tests, a_hidden_feature_is_not_used);
    tcase_add_loop_test(tests, full_buckets_spill, 0, 2);
    tcase_add_test(tests, counts_spill_before_they_overflow);
}
