#include <math.h>

#include "render/render.h"

/* Rounded to `decimals` places, without printf: a table can have millions of these. */
static void put_fixed(struct buffer *out, double value, unsigned decimals)
{
    u64 scale = 1;
    for (unsigned i = 0; i < decimals; i++)
        scale *= 10;
    double magnitude = round(fabs(value) * (double)scale);
    if (!(magnitude < 1e19)) {
        put_format(out, "%.*f", (int)decimals, isfinite(value) ? value : 0);
        return;
    }
    u64 scaled = (u64)magnitude;
    if (value < 0 && scaled)
        put_char(out, '-');
    put_decimal(out, scaled / scale);
    put_char(out, '.');
    buffer_commit(out, write_digits(buffer_reserve(out, decimals), scaled % scale, decimals));
}

/* Puts the sign of a negative difference, or `plus`, and returns the size. */
static u64 put_sign(struct buffer *out, const struct table *table, size_t row, size_t column,
                    const char *plus)
{
    u64 cell = table_get(table, row, column);
    if (!(table->columns.items[column].spec.flags & COLUMN_SIGNED) || !cell)
        return cell;
    put_text(out, (i64)cell < 0 ? "-" : plus);
    return (i64)cell < 0 ? -cell : cell;
}

void put_cell_number(struct buffer *out, const struct table *table, size_t row, size_t column)
{
    switch (table->columns.items[column].spec.type) {
    case COLUMN_ID:
        put_signed(out, (i64)table_get(table, row, column));
        break;
    case COLUMN_FLAG:
        put_text(out, table_get(table, row, column) ? "true" : "false");
        break;
    case COLUMN_HEX:
        put_address(out, table_get(table, row, column));
        break;
    case COLUMN_REAL:
    case COLUMN_PERCENT:
        put_fixed(out, table_get_real(table, row, column), 6);
        while (out->data[out->size - 1] == '0' && out->data[out->size - 2] != '.')
            out->size--;
        break;
    case COLUMN_RATIO:
        put_format(out, "%.9g", table_get_real(table, row, column));
        break;
    default:
        put_decimal(out, put_sign(out, table, row, column, ""));
    }
}

/* To the millisecond, and further if that would drop digits. */
static void put_time(struct buffer *out, u64 time)
{
    put_char(out, '+');
    put_seconds(out, time, time % 1000 ? 9 : time % 1000000 ? 6 : 3);
}

static void put_ratio(struct buffer *out, double ratio)
{
    if (ratio > 0 && ratio < 0.1)
        put_format(out, "%#.2g", ratio);
    else
        put_fixed(out, ratio, 2);
}

static bool is_doubted(const struct table *table, size_t row, size_t column)
{
    return column + 1 < table->columns.count &&
           (table->columns.items[column + 1].spec.flags & COLUMN_DOUBTS) &&
           table_get(table, row, column + 1);
}

void put_cell_for_people(struct buffer *out, const struct table *table, size_t row, size_t column)
{
    if (!table_has(table, row, column))
        return;
    put_text(out, is_doubted(table, row, column) ? "~" : "");
    switch (table->columns.items[column].spec.type) {
    case COLUMN_TIME:
        put_time(out, table_get(table, row, column));
        break;
    case COLUMN_RATIO:
        put_ratio(out, table_get_real(table, row, column));
        break;
    case COLUMN_COUNT:
        put_grouped(out, put_sign(out, table, row, column, "+"));
        break;
    case COLUMN_DURATION:
        put_duration(out, put_sign(out, table, row, column, "+"));
        break;
    case COLUMN_REAL:
        put_fixed(out, table_get_real(table, row, column), 1);
        break;
    case COLUMN_PERCENT:
        put_fixed(out, table_get_real(table, row, column), 2);
        put_char(out, '%');
        break;
    case COLUMN_TEXT:
        put_text(out, table_get_text(table, row, column));
        break;
    case COLUMN_HISTOGRAM:
    case COLUMN_LIST:
        break;
    default:
        put_cell_number(out, table, row, column);
    }
}
