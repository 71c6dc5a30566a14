/* A feed in the background gives its source's bytes, whatever the size of the ring. */
#include "base/alloc.h"
#include "base/read_ahead.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"

enum {
    SIZE = 100003
};

static const size_t capacities[] = {61, 4096, SIZE, (size_t)2 * SIZE};

static struct feed *noise_in_background(u8 *bytes, size_t capacity)
{
    u64 seed = 1;
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = (u8)next_random(&seed);
    return feed_in_background(feed_over(&(struct mapped){{bytes, SIZE}}), capacity);
}

START_TEST(all_bytes_come_in_order)
{
    AUTO_FREE u8 *bytes = xcalloc(SIZE, 1);
    struct feed *feed = noise_in_background(bytes, capacities[_i]);
    u64 seed = 2;
    while (feed->position < SIZE) {
        size_t size = 1 + next_random(&seed) % 3000;
        size = MIN(size, SIZE - feed->position);
        struct span got = feed_peek(feed, size, NO_DEADLINE);
        ck_assert_uint_ge(got.size, size);
        ck_assert_mem_eq(got.data, bytes + feed->position, size);
        feed_skip(feed, size);
    }
    ck_assert_uint_eq(feed_peek(feed, 1, NO_DEADLINE).size, 0);
    ck_assert(feed->has_ended);
    feed_close(feed);
}
END_TEST

/* The thread is waiting for room by then, or soon would be. If it stayed, this would time out. */
START_TEST(it_can_be_closed_before_its_end)
{
    AUTO_FREE u8 *bytes = xcalloc(SIZE, 1);
    struct feed *feed = noise_in_background(bytes, capacities[0]);
    ck_assert_mem_eq(feed_peek(feed, 100, NO_DEADLINE).data, bytes, 100);
    ck_assert(!feed->has_ended);
    feed_close(feed);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, all_bytes_come_in_order, 0, ARRAY_SIZE(capacities));
    tcase_add_test(tests, it_can_be_closed_before_its_end);
}
