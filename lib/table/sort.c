#include "table/table.h"

/* Fewer rows are sorted by comparing them. */
enum {
    MANY_ROWS = 256
};

struct keyed_row {
    u64 key;
    size_t row;
};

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
    case COLUMN_LIST:
        return 0;
    default:
        return COMPARE(table_get_real(table, b, column), table_get_real(table, a, column));
    }
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct order *order = context;
    size_t a = ((const struct keyed_row *)left)->row, b = ((const struct keyed_row *)right)->row;
    int result = 0;
    for (size_t i = 0; i < order->columns.count && !result; i++)
        result = compare_cells(order->table, order->columns.items[i], a, b);
    return result;
}

/* A stable radix sort, which passes over the bytes in which all keys agree. */
static void sort_by_key(struct keyed_row *rows, size_t count, u64 differing)
{
    AUTO_FREE struct keyed_row *spare = xreallocarray(NULL, count, sizeof *spare);
    struct keyed_row *from = rows, *to = spare;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(u8)(differing >> shift))
            continue;
        size_t starts[257] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(u8)(from[i].key >> shift) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(u8)(from[i].key >> shift)]++] = from[i];
        struct keyed_row *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != rows)
        memcpy(rows, from, count * sizeof *rows);
}

/*
 * Gives the rows keys that ascend as their cells in this column do, and returns the bits in which
 * they differ. Fails if there are none such: for unequal texts or reals, or if only some are known.
 */
static bool set_keys(const struct table *table, size_t column, struct keyed_row *rows, size_t count,
                     u64 *differing)
{
    enum column_type type = table->columns.items[column].spec.type;
    bool descends = type == COLUMN_COUNT || type == COLUMN_DURATION;
    bool is_signed = type == COLUMN_ID || type == COLUMN_FLAG;
    u64 flip = descends ? UINT64_MAX : (u64)is_signed << 63;
    size_t known = 0;
    *differing = 0;
    for (size_t i = 0; i < count; i++) {
        known += table_has(table, rows[i].row, column);
        rows[i].key = table_get(table, rows[i].row, column) ^ flip;
        *differing |= rows[i].key ^ rows[0].key;
    }
    return (!known || known == count) &&
           (!*differing || descends || is_signed || type == COLUMN_HEX || type == COLUMN_TIME);
}

/* Rows of one event that agree in the first `level` columns of the order. */
struct tie {
    struct keyed_row *rows;
    size_t count, level;
};

struct ties {
    VEC(struct tie) list;
};

static void split_by_key(struct ties *ties, struct tie keyed, u64 differing)
{
    struct keyed_row *rows = keyed.rows;
    if (differing)
        sort_by_key(rows, keyed.count, differing);
    for (size_t begin = 0, end = 1; begin < keyed.count; begin = end++) {
        while (end < keyed.count && rows[end].key == rows[begin].key)
            end++;
        if (end - begin > 1)
            vec_push(&ties->list, (struct tie){rows + begin, end - begin, keyed.level});
    }
}

/*
 * Comparing two rows misses the cache in every column that ties. So many rows are sorted by one
 * column at a time, and then each run that ties by the next.
 */
static size_t *sorted_rows(struct order *order)
{
    const struct table *table = order->table;
    AUTO_FREE struct keyed_row *rows = xcalloc(table->rows.count, sizeof *rows);
    u64 differing = 0;
    for (size_t i = 0; i < table->rows.count; i++) {
        rows[i] = (struct keyed_row){table->rows.items[i], i};
        differing |= rows[i].key;
    }
    struct ties ties = {0};
    split_by_key(&ties, (struct tie){rows, table->rows.count, 0}, differing);
    while (ties.list.count) {
        struct tie tie = ties.list.items[--ties.list.count];
        if (tie.count >= MANY_ROWS && tie.level < order->columns.count &&
            set_keys(table, order->columns.items[tie.level], tie.rows, tie.count, &differing))
            split_by_key(&ties, (struct tie){tie.rows, tie.count, tie.level + 1}, differing);
        else
            qsort_r(tie.rows, tie.count, sizeof *rows, compare_rows, order);
    }
    vec_free(&ties.list);
    size_t *numbers = xcalloc(table->rows.count, sizeof *numbers);
    for (size_t i = 0; i < table->rows.count; i++)
        numbers[i] = rows[i].row;
    return numbers;
}

static void order_by_keys(struct order *order, bool keys)
{
    for (size_t i = 0; i < order->table->columns.count; i++) {
        const struct column *column = &order->table->columns.items[i];
        if (column->cells && !!(column->spec.flags & COLUMN_KEY) == keys)
            vec_push(&order->columns, i);
    }
}

/* Returns all rows in order, and marks the first `top` of each event. */
static size_t *rank_rows(const struct table *table, const size_t *columns, size_t column_count,
                         size_t top, bool *is_kept)
{
    struct order order = {table};
    for (size_t i = 0; i < column_count; i++)
        vec_push(&order.columns, columns[i]);
    if (table->weight != NO_COLUMN)
        vec_push(&order.columns, table->weight);
    order_by_keys(&order, true);
    /* Rows that still tie are then the same in every cell, so their order cannot show. */
    order_by_keys(&order, false);

    size_t *rows = sorted_rows(&order);
    vec_free(&order.columns);

    bool is_by_time = column_count && table->columns.items[*columns].spec.type == COLUMN_TIME;
    size_t rank = 0, previous = 0;
    for (size_t i = 0; i < table->rows.count; i++) {
        bool goes_on = table->rows.items[rows[i]] == table->rows.items[previous] &&
                       !(is_by_time && compare_cells(table, *columns, rows[i], previous));
        rank = goes_on ? rank + 1 : 1;
        previous = rows[i];
        is_kept[rows[i]] |= !top || rank <= top;
    }
    return rows;
}

size_t *table_ranking(const struct table *table)
{
    AUTO_FREE bool *is_kept = xcalloc(table->rows.count, sizeof *is_kept);
    return rank_rows(table, NULL, 0, 0, is_kept);
}

void table_sort(struct table *table, const size_t *columns, size_t column_count, size_t top)
{
    AUTO_FREE bool *is_kept = xcalloc(table->rows.count, sizeof *is_kept);
    AUTO_FREE size_t *rows = rank_rows(table, columns, column_count, top, is_kept);
    for (size_t column = 0; top && column < table->columns.count; column++)
        if ((table->columns.items[column].spec.flags & COLUMN_RANKS) &&
            table->columns.items[column].cells)
            free(rank_rows(table, &column, 1, top, is_kept));
    size_t kept = 0;
    for (size_t i = 0; i < table->rows.count; i++)
        if (is_kept[rows[i]])
            rows[kept++] = rows[i];
    table_select(table, rows, kept);
}
