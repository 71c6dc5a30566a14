#include "base/escape.h"
#include "render/render.h"

struct csv_columns {
    VEC(size_t) list;
};

/* A script may read columns by their position, so those that were added later go last. */
static struct csv_columns columns_of(const struct table *table)
{
    static const unsigned ages[] = {0, COLUMN_ADDED};
    struct csv_columns columns = {0};
    for (size_t age = 0; age < ARRAY_SIZE(ages); age++)
        for (size_t i = 0; i < table->columns.count; i++)
            if ((table->columns.items[i].spec.flags & (COLUMN_NO_DATA | COLUMN_ADDED)) == ages[age])
                vec_push(&columns.list, i);
    return columns;
}

/* Every column is there whatever the input, so that a script can rely on the heading. */
void render_csv(const struct table *table, struct output *output)
{
    struct buffer *out = &output->buffer;
    struct csv_columns columns = columns_of(table);
    put_text(out, "event");
    vec_each (column, &columns.list) {
        put_char(out, ',');
        put_csv_field(out, span_of(table->columns.items[*column].spec.name));
    }
    put_char(out, '\n');

    for (size_t row = 0; row < table->rows.count && output_pace(output); row++) {
        put_csv_field(out, span_of(table->events.items[table->rows.items[row]].name));
        vec_each (column, &columns.list) {
            put_char(out, ',');
            if (table_has(table, row, *column) &&
                table->columns.items[*column].spec.type == COLUMN_TEXT)
                put_csv_field(out, span_of(table_get_text(table, row, *column)));
            else if (table_has(table, row, *column))
                put_cell_number(out, table, row, *column);
        }
        put_char(out, '\n');
    }
    vec_free(&columns.list);
}
