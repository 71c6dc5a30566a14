#include "base/escape.h"
#include "render/render.h"

static bool is_data(const struct column *column)
{
    return !(column->spec.flags & COLUMN_NO_DATA);
}

/* Every column is there whatever the input, so that a script can rely on the heading. */
void render_csv(const struct table *table, struct output *output)
{
    struct buffer *out = &output->buffer;
    put_text(out, "event");
    vec_each (column, &table->columns) {
        if (is_data(column)) {
            put_char(out, ',');
            put_csv_field(out, span_of(column->spec.name));
        }
    }
    put_char(out, '\n');
    for (size_t row = 0; row < table->rows.count && output_pace(output); row++) {
        put_csv_field(out, span_of(table->events.items[table->rows.items[row]].name));
        for (size_t i = 0; i < table->columns.count; i++) {
            if (!is_data(&table->columns.items[i]))
                continue;
            put_char(out, ',');
            if (table_has(table, row, i) && table->columns.items[i].spec.type == COLUMN_TEXT)
                put_csv_field(out, span_of(table_get_text(table, row, i)));
            else if (table_has(table, row, i))
                put_cell_number(out, table, row, i);
        }
        put_char(out, '\n');
    }
}
