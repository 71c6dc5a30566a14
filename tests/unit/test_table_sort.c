#include "table/table.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"

enum {
    ROWS = 20000
};

/* In the order in which they decide. */
enum {
    WEIGHT,
    PID,
    NAME,
    ADDRESS,
};

/* Few values in each column, so that long runs tie in all but the last. */
static struct table *random_table(u64 seed, bool has_unknown_pids)
{
    static const struct column_spec columns[] = {
        {"weight", NULL, COLUMN_COUNT},
        {"pid", NULL, COLUMN_ID, COLUMN_KEY},
        {"name", NULL, COLUMN_TEXT, COLUMN_KEY},
        {"address", NULL, COLUMN_HEX, COLUMN_KEY},
    };
    struct table *table = table_new("test", "Test");
    table->weight = table_add_columns(table, columns, ARRAY_SIZE(columns));
    table_add_event(table, "first");
    table_add_event(table, "second");
    for (size_t i = 0; i < ROWS; i++) {
        size_t row = table_add_row(table, next_random(&seed) % 2);
        u64 weight = next_random(&seed) % 3, pid = next_random(&seed) % 3 - 1;
        table_set(table, row, WEIGHT, weight << 62);
        if (pid || !has_unknown_pids)
            table_set(table, row, PID, pid);
        table_set_text(table, row, NAME, weight && next_random(&seed) % 2 ? "a" : "b");
        table_set(table, row, ADDRESS, random_magnitude(&seed));
    }
    return table;
}

static bool follows_in_order(const struct table *table, size_t row)
{
    size_t above = row - 1;
    const int orders[] = {
        COMPARE(table->rows.items[above], table->rows.items[row]),
        COMPARE(table_get(table, row, WEIGHT), table_get(table, above, WEIGHT)),
        COMPARE(table_has(table, row, PID), table_has(table, above, PID)),
        COMPARE((i64)table_get(table, above, PID), (i64)table_get(table, row, PID)),
        strcmp(table_get_text(table, above, NAME), table_get_text(table, row, NAME)),
        COMPARE(table_get(table, above, ADDRESS), table_get(table, row, ADDRESS)),
    };
    for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
        if (orders[i])
            return orders[i] < 0;
    return true;
}

static u64 sum_of_addresses(const struct table *table)
{
    u64 sum = 0;
    for (size_t row = 0; row < table->rows.count; row++)
        sum += table_get(table, row, ADDRESS);
    return sum;
}

START_TEST(many_rows_are_sorted_by_each_column_in_turn)
{
    struct table *table = random_table((u64)_i, _i % 2);
    u64 sum = sum_of_addresses(table);
    table_sort(table, NULL, 0, 0);
    size_t in_order = 1;
    while (in_order < table->rows.count && follows_in_order(table, in_order))
        in_order++;
    ck_assert_uint_eq(in_order, ROWS);
    ck_assert_uint_eq(sum_of_addresses(table), sum);
    table_free(table);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, many_rows_are_sorted_by_each_column_in_turn, 0, 4);
}
