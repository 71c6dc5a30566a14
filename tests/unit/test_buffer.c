#include <stdio.h>

#include "base/escape.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"

START_TEST(digits_agree_with_printf)
{
    u64 seed = 1;
    for (int i = 0; i < 5000; i++) {
        u64 value = i < 2 ? -(u64)i : random_magnitude(&seed);
        char expected[128], portable[17] = "";
        AUTO_BUFFER out = {0};
        put_address(&out, value);
        put_char(&out, ' ');
        put_decimal(&out, value);
        put_char(&out, ' ');
        put_signed(&out, (i64)value);
        put_char(&out, ' ');
        write_hex16_portable(portable, value);
        put_text(&out, portable);
        snprintf(expected, sizeof expected, "0x%" PRIx64 " %" PRIu64 " %" PRId64 " %016" PRIx64,
                 value, value, (i64)value, value);
        ck_assert_str_eq(buffer_text(&out), expected);
    }
}
END_TEST

START_TEST(numbers_for_people)
{
    AUTO_BUFFER out = {0};
    put_quantity(&out, 1234567, "byte", "bytes");
    put_seconds(&out, 12000345999, 6);
    align_right(&out, 15, 10);
    put_char(&out, ' ');
    put_duration(&out, 1250000);
    ck_assert_str_eq(buffer_text(&out), "1,234,567 bytes 12.000345 1.25 ms");
}
END_TEST

static const struct {
    const char *text, *printable, *json, *csv;
} escapes[] = {
    {"map<K, V>", "map<K, V>", "\"map<K, V>\"", "\"map<K, V>\""},
    {"caf\xc3\xa9", "caf\xc3\xa9", "\"caf\xc3\xa9\"", "caf\xc3\xa9"},
    {"\033[2J", "\\x1b[2J", "\"\\u001b[2J\"", "\\x1b[2J"},
    {"\xc2\x9b", "\\xc2\\x9b", "\"\\u009b\"", "\\xc2\\x9b"},
    {"\xc0\xaf", "\\xc0\\xaf", "\"\\\\xc0\\\\xaf\"", "\\xc0\\xaf"},
    {"\xed\xa0\x80", "\\xed\\xa0\\x80", "\"\\\\xed\\\\xa0\\\\x80\"", "\\xed\\xa0\\x80"},
    {"\xe2\x82", "\\xe2\\x82", "\"\\\\xe2\\\\x82\"", "\\xe2\\x82"},
    {"</script>", "</script>", "\"\\u003c/script>\"", "</script>"},
    {"=\"a\\\"", "=\"a\\\"", "\"=\\\"a\\\\\\\"\"", "\"'=\"\"a\\\"\"\""},
};

START_TEST(text_stays_text)
{
    AUTO_BUFFER printable = {0}, json = {0}, csv = {0};
    put_printable(&printable, span_of(escapes[_i].text));
    put_json_string(&json, span_of(escapes[_i].text));
    put_csv_field(&csv, span_of(escapes[_i].text));
    ck_assert_str_eq(buffer_text(&printable), escapes[_i].printable);
    ck_assert_str_eq(buffer_text(&json), escapes[_i].json);
    ck_assert_str_eq(buffer_text(&csv), escapes[_i].csv);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, digits_agree_with_printf);
    tcase_add_test(tests, numbers_for_people);
    tcase_add_loop_test(tests, text_stays_text, 0, ARRAY_SIZE(escapes));
}
