#include "base/text.h"
#include "tests/unit/unit.h"

#define BYTES(literal)                             \
    {                                              \
        (const u8 *)(literal), sizeof(literal) - 1 \
    }

static const struct span spellings[] = {
    BYTES("ab\n\n\xf0\x9f\x98\x80"),
    BYTES("\xef\xbb\xbf"
          "ab\r\n\r\n\xf0\x9f\x98\x80\r\n\x1a"),
    BYTES("ab\r\r\xf0\x9f\x98\x80\r"),
    BYTES("\xff\xfe"
          "a\0b\0\r\0\n\0\n\0\x3d\xd8\x00\xde"),
    BYTES("\0a\0b\0\n\0\n\xd8\x3d\xde\x00"),
};

START_TEST(encodings_and_line_endings_read_alike)
{
    static const char *const expected[] = {"ab", "", "\xf0\x9f\x98\x80"};
    CLEANUP(text_close) struct text text;
    struct span line;
    text_open(&text, spellings[_i]);
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
        ck_assert(text_next_line(&text, &line) && span_equals(line, expected[i]));
    ck_assert(!text_next_line(&text, &line));
    ck_assert_uint_eq(text.line, 3);
}
END_TEST

START_TEST(numbers_are_whole_and_fit)
{
    u64 value;
    ck_assert(parse_u64(span_of("0XfF"), 0, &value) && value == 255);
    ck_assert(parse_u64(span_of("010"), 0, &value) && value == 10);
    ck_assert(parse_u64(span_of("18446744073709551615"), 10, &value) && value == UINT64_MAX);
    ck_assert(!parse_u64(span_of("18446744073709551616"), 10, &value));
    ck_assert(!parse_u64(span_of("0x"), 16, &value));
    ck_assert(!parse_u64(span_of("1e"), 10, &value));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, encodings_and_line_endings_read_alike, 0, ARRAY_SIZE(spellings));
    tcase_add_test(tests, numbers_are_whole_and_fit);
}
