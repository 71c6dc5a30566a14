#include "base/cursor.h"
#include "tests/unit/unit.h"

static const u8 bytes[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

static struct cursor over_bytes(bool big_endian)
{
    return cursor_over((struct span){bytes, sizeof bytes}, big_endian);
}

START_TEST(reads_either_byte_order_unaligned)
{
    struct cursor cursor = over_bytes(_i);
    ck_assert_uint_eq(cursor_u8(&cursor), 1);
    ck_assert_uint_eq(cursor_u16(&cursor), _i ? 0x0203 : 0x0302);
    ck_assert_uint_eq(cursor_u32(&cursor), _i ? 0x04050607 : 0x07060504);
    ck_assert_uint_eq(cursor_u64(&cursor), _i ? 0x08090a0b0c0d0e0f : 0x0f0e0d0c0b0a0908);
    ck_assert(!cursor.overrun);
}
END_TEST

START_TEST(an_overrun_sticks)
{
    struct cursor cursor = over_bytes(false);
    cursor_skip(&cursor, 8);
    ck_assert_uint_eq(cursor_u64(&cursor), 0);
    ck_assert_uint_eq(cursor_u8(&cursor), 0);
    ck_assert(cursor.overrun);
}
END_TEST

START_TEST(sizes_that_wrap_are_refused)
{
    struct cursor cursor = over_bytes(false);
    struct span part;
    ck_assert_uint_eq(cursor_array(&cursor, BIT(61) + 1, 8).size, 0);
    ck_assert(cursor.overrun);
    ck_assert(!span_slice((struct span){bytes, sizeof bytes}, 4, UINT64_MAX - 1, &part));
    ck_assert(span_slice((struct span){bytes, sizeof bytes}, 15, 0, &part));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, reads_either_byte_order_unaligned, 0, 2);
    tcase_add_test(tests, an_overrun_sticks);
    tcase_add_test(tests, sizes_that_wrap_are_refused);
}
