/* Labels are as short as they can be while they differ, and typed names find their way back. */
#include "query/names.h"
#include "symbols/labels.h"
#include "tests/unit/fixture.h"
#include "tests/unit/unit.h"

#define KERNEL 0xffffffff81000000
#define KALLSYMS                                                                           \
    "ffffffff81000000 T _Z3puti\nffffffff81000100 T _Z3putd\nffffffff81000200 T _Z3geti\n" \
    "ffffffff81000300 t helper\nffffffff81000400 t helper\n"

static struct place place_in(unsigned function, u64 offset)
{
    return (struct place){MODULE_BARE_KERNEL, KERNEL + 0x100ULL * function + offset};
}

START_TEST(functions_are_lengthened_only_against_those_shown)
{
    static const struct {
        unsigned shown; /* a bit for each function */
        const char *labels;
    } cases[] = {
        {0x01, "put+0x4 "},
        {0x07, "put(int)+0x4 put(double)+0x4 get+0x4 "},
        {0x0c, "get+0x4 helper+0x4 "},
        {0x18, "helper [0xffffffff81000300]+0x4 helper [0xffffffff81000400]+0x4 "},
    };
    struct fixture *fixture = fixture_with_kernel(KALLSYMS);
    struct labeller labeller = {fixture->symbols};
    AUTO_BUFFER text = {0};
    for (unsigned left = cases[_i].shown; left; left &= left - 1)
        labeller_add_function(
            &labeller, function_at(fixture->symbols, place_in((unsigned)__builtin_ctz(left), 0)));
    labeller_settle(&labeller);
    for (unsigned left = cases[_i].shown; left; left &= left - 1) {
        put_place_label(&text, &labeller, place_in((unsigned)__builtin_ctz(left), 4));
        put_char(&text, ' ');
    }
    ck_assert_str_eq(buffer_text(&text), cases[_i].labels);
    labeller_free(&labeller);
    fixture_free(fixture);
}
END_TEST

START_TEST(paths_get_the_fewest_folders_that_tell_them_apart)
{
    static const char *const paths[][2] = {
        {"/src/net/util.c", "src/net/util.c:7"},
        {"/lib/net/util.c", "lib/net/util.c:7"},
        {"/src/disk/util.c", "disk/util.c:7"},
        {"/src/subnet/util.c", "subnet/util.c:7"},
        {"/src/myutil.c", "myutil.c:7"},
        {"main.c", "main.c:7"},
        {"/main.c", "/main.c:7"},
        {"/old/main.c", "old/main.c:7"},
    };
    struct labeller labeller = {0};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        labeller_add_source(&labeller, paths[i][0]);
    labeller_settle(&labeller);
    AUTO_BUFFER text = {0};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++, text.size = 0) {
        put_line_label(&text, &labeller, (struct source_line){paths[i][0], 7});
        ck_assert_str_eq(buffer_text(&text), paths[i][1]);
    }
    labeller_free(&labeller);
}
END_TEST

START_TEST(commas_inside_brackets_split_nothing)
{
    static const char *const cases[][2] = {
        {"a,b", "a|b|"},
        {"map<K, V>::at,put(int, int), c", "map<K, V>::at|put(int, int)|c|"},
        {"operator<,operator>,x", "operator<|operator>|x|"},
        {"operator<<<A, B>,p::operator->,[a,b]*", "operator<<<A, B>|p::operator->|[a,b]*|"},
        {"open<a,b", "open<a|b|"},
    };
    struct settings settings = {0};
    vec_push(&settings.given, (struct setting){"symbol", cases[_i][0]});
    struct words words = words_of(&settings, "symbol");
    AUTO_BUFFER text = {0};
    vec_each (word, &words.list)
        put_format(&text, "%s|", word->text);
    ck_assert_str_eq(buffer_text(&text), cases[_i][1]);
    words_free(&words);
    vec_free(&settings.given);
}
END_TEST

static const struct {
    const char *word, *name;
    enum match match;
} function_cases[] =
    {
        {"push_back", "std::vector<int>::push_back", MATCH_LOOSE},
        {"vector::push_back", "std::vector<int>::push_back", MATCH_LOOSE},
        {"back", "std::vector<int>::push_back", NO_MATCH},
        {"int", "sum<int>", NO_MATCH},
        {"sum", "sum<a::b>", MATCH_LOOSE},
        {"operator[]", "std::map<int, int>::operator[]", MATCH_LOOSE},
        {"operator<", "a::operator<<", NO_MATCH},
        {"memcpy", "memcpy@@GLIBC_2.14", MATCH_LOOSE},
        {"memcpy", "memcpy@plt", NO_MATCH},
        {"parse", "parse.isra.0", MATCH_LOOSE},
        {"Serve", "net/http.(*Server).Serve", MATCH_LOOSE},
        {"push_*", "std::vector<int>::push_back", MATCH_GLOB},
        {"std::vector<..>::push_back", "std::vector<int>::push_back", MATCH_GLOB},
        {"a..", "b", NO_MATCH},
        {"", "a::", NO_MATCH},
},
  path_cases[] = {
      {"libc", "/lib/libc.so.6", MATCH_LOOSE},
      {"libc", "/lib/libc-2.31.so", MATCH_LOOSE},
      {"libc", "/lib/libcrypto.so", NO_MATCH},
      {"[libc.so.6]", "/lib/libc.so.6", MATCH_LOOSE},
      {"lib64/libc.so.6", "/usr/lib64/libc.so.6", MATCH_LOOSE},
      {"kernel", "[kernel.kallsyms]", MATCH_LOOSE},
      {"*.so*", "/lib/libc.so.6", MATCH_GLOB},
};

START_TEST(a_word_means_a_function_in_looser_ways)
{
    ck_assert_int_eq(match_function_name(function_cases[_i].word, function_cases[_i].name),
                     function_cases[_i].match);
}
END_TEST

START_TEST(a_word_means_a_file_in_looser_ways)
{
    ck_assert_int_eq(match_path(path_cases[_i].word, path_cases[_i].name), path_cases[_i].match);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, functions_are_lengthened_only_against_those_shown, 0, 4);
    tcase_add_test(tests, paths_get_the_fewest_folders_that_tell_them_apart);
    tcase_add_loop_test(tests, commas_inside_brackets_split_nothing, 0, 5);
    tcase_add_loop_test(tests, a_word_means_a_function_in_looser_ways, 0,
                        ARRAY_SIZE(function_cases));
    tcase_add_loop_test(tests, a_word_means_a_file_in_looser_ways, 0, ARRAY_SIZE(path_cases));
}
