#include "table/table.h"

struct order {
    const struct table *table;
    VEC(size_t) columns;
};

static int compare_cells(const struct table *table, size_t column, size_t a, size_t b)
{
    if (!table_has(table, a, column) || !table_has(table, b, column))
        return COMPARE(table_has(table, b, column), table_has(table, a, column));
    u64 left = table_get(table, a, column), right = table_get(table, b, column);
    if (left == right)
        return 0;
    switch (table->columns.items[column].spec.type) {
    case COLUMN_COUNT:
    case COLUMN_DURATION:
        return COMPARE(right, left);
    case COLUMN_ID:
    case COLUMN_FLAG:
        return COMPARE((i64)left, (i64)right);
    case COLUMN_HEX:
    case COLUMN_TIME:
        return COMPARE(left, right);
    case COLUMN_TEXT:
        return strcmp(table_get_text(table, a, column), table_get_text(table, b, column));
    case COLUMN_HISTOGRAM:
        return 0;
    default:
        return COMPARE(table_get_real(table, b, column), table_get_real(table, a, column));
    }
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct order *order = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int result = COMPARE(order->table->rows.items[a], order->table->rows.items[b]);
    for (size_t i = 0; i < order->columns.count && !result; i++)
        result = compare_cells(order->table, order->columns.items[i], a, b);
    return result;
}

static void order_by_keys(struct order *order, bool keys)
{
    for (size_t i = 0; i < order->table->columns.count; i++) {
        const struct column *column = &order->table->columns.items[i];
        if (column->cells && !!(column->spec.flags & COLUMN_KEY) == keys)
            vec_push(&order->columns, i);
    }
}

void table_sort(struct table *table, const size_t *columns, size_t column_count, size_t top)
{
    struct order order = {table};
    for (size_t i = 0; i < column_count; i++)
        vec_push(&order.columns, columns[i]);
    if (table->weight != NO_COLUMN)
        vec_push(&order.columns, table->weight);
    order_by_keys(&order, true);
    /* Rows that still tie are then the same in every cell, so their order cannot show. */
    order_by_keys(&order, false);

    AUTO_FREE size_t *rows = xcalloc(table->rows.count, sizeof *rows);
    for (size_t i = 0; i < table->rows.count; i++)
        rows[i] = i;
    qsort_r(rows, table->rows.count, sizeof *rows, compare_rows, &order);
    vec_free(&order.columns);

    bool is_by_time = column_count && table->columns.items[*columns].spec.type == COLUMN_TIME;
    size_t kept = 0, rank = 0, previous = 0;
    for (size_t i = 0; i < table->rows.count; i++) {
        bool goes_on = table->rows.items[rows[i]] == table->rows.items[previous] &&
                       !(is_by_time && compare_cells(table, *columns, rows[i], previous));
        rank = goes_on ? rank + 1 : 1;
        previous = rows[i];
        if (!top || rank <= top)
            rows[kept++] = rows[i];
    }
    table_select(table, rows, kept);
}
