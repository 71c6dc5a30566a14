#include "browse/cache.h"
#include "query/query.h"
#include "tests/unit/unit.h"

static void release(struct query_answer *answer)
{
    table_free(answer->table);
    free(answer);
}

static struct question question_with(const char *name, const char *value)
{
    struct question question = {find_view("functions", &(struct error){0})};
    question_set(&question, name, value);
    return question;
}

/* Three rows, of `all`. The lightest has the highest `other`. */
static struct query_answer *add_answer(struct answer_cache *cache, struct question question,
                                       u64 all)
{
    struct table *table = table_new("functions", "Title");
    table->weight = table_add_column(table, (struct column_spec){"weight", "W", COLUMN_COUNT});
    size_t other = table_add_column(table, (struct column_spec){"other", "O", COLUMN_COUNT});
    table_add_column(table, (struct column_spec){"tid", "TID", COLUMN_ID});
    u32 event = table_add_event(table, "cycles");
    for (u64 row = 0; row < 3; row++) {
        table_set(table, table_add_row(table, event), table->weight, 30 - row);
        table_set(table, row, other, row);
    }
    table->events.items[event].rows = all;
    struct query_answer *answer = NEW(struct query_answer);
    *answer = (struct query_answer){question, table};
    cache_add(cache, answer);
    return answer;
}

START_TEST(the_order_of_options_does_not_matter)
{
    CLEANUP(cache_free) struct answer_cache cache = {release};
    struct question first = question_with("tid", "1"), second = question_with("cpu", "2");
    question_set(&first, "cpu", "2");
    struct query_answer *answer = add_answer(&cache, first, 3);
    ck_assert_ptr_null(cache_find(&cache, &second));
    question_set(&second, "tid", "3");
    ck_assert_ptr_null(cache_find(&cache, &second));
    question_set(&second, "tid", "1");
    ck_assert_ptr_eq(cache_find(&cache, &second), answer);
}
END_TEST

START_TEST(only_a_whole_table_that_nobody_shows_is_sorted_without_a_scan)
{
    CLEANUP(cache_free) struct answer_cache cache = {release};
    struct question sorted = question_with("sort", "other"), by_key = question_with("sort", "tid");
    struct query_answer *answer = add_answer(&cache, question_with("sort", NULL), 4);
    ck_assert_ptr_null(cache_find(&cache, &sorted));
    answer->table->events.items->rows = 3;
    answer->users = 1;
    ck_assert_ptr_null(cache_find(&cache, &sorted));
    answer->users = 0;
    ck_assert_ptr_null(cache_find(&cache, &by_key));
    ck_assert_ptr_eq(cache_find(&cache, &sorted), answer);
    ck_assert_uint_eq(table_get(answer->table, 0, answer->table->weight), 28);
    ck_assert_str_eq(question_get(&answer->question, "sort"), "other");
}
END_TEST

START_TEST(old_answers_go_unless_they_have_users)
{
    CLEANUP(cache_free) struct answer_cache cache = {release};
    struct question kept = question_with("tid", "1"), idle = question_with("tid", "2");
    add_answer(&cache, kept, 3)->users = 1;
    add_answer(&cache, idle, 3);
    for (int i = 0; i < 200; i++)
        add_answer(&cache, question_with("tid", "3"), 3);
    ck_assert_ptr_nonnull(cache_find(&cache, &kept));
    ck_assert_ptr_null(cache_find(&cache, &idle));
    ck_assert_uint_lt(cache.answers.count, 100);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_order_of_options_does_not_matter);
    tcase_add_test(tests, only_a_whole_table_that_nobody_shows_is_sorted_without_a_scan);
    tcase_add_test(tests, old_answers_go_unless_they_have_users);
}
