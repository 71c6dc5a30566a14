/* One row a line, so that a saved report makes a readable diff. */
#include "base/escape.h"
#include "model/catalog.h"
#include "render/render.h"

static void put_text_member(struct buffer *out, const char *before, const char *text)
{
    put_text(out, before);
    put_json_string(out, span_of(text));
}

static bool is_part(const struct table *table, size_t row)
{
    return table->parts_name && row < table->rows.count && table_get(table, row, table->depth);
}

/* The parts of a row are nested in it. */
static void end_row(struct buffer *out, const struct table *table, size_t row)
{
    if (is_part(table, row)) {
        put_text(out, is_part(table, row + 1) ? "}" : "}]}");
    } else if (is_part(table, row + 1)) {
        put_text_member(out, ",", table->parts_name);
        put_text(out, ":[");
    } else {
        put_char(out, '}');
    }
}

static void put_row(struct buffer *out, const struct table *table, size_t row)
{
    bool is_first = !row || (is_part(table, row) && !is_part(table, row - 1));
    put_text(out, is_first ? "\n" : ",\n");
    put_text_member(out, "{\"event\":", table->events.items[table->rows.items[row]].name);
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct column_spec *spec = &table->columns.items[i].spec;
        if ((spec->flags & COLUMN_NO_DATA) || !table_has(table, row, i))
            continue;
        put_text_member(out, ",", spec->name);
        put_text(out, spec->type == COLUMN_HEX ? ":\"" : ":");
        if (spec->type == COLUMN_TEXT)
            put_json_string(out, span_of(table_get_text(table, row, i)));
        else
            put_cell_number(out, table, row, i);
        put_text(out, spec->type == COLUMN_HEX ? "\"" : "");
    }
    end_row(out, table, row);
}

/* What a reader needs to compare reports: which keys name a row, and what its share is a share of.
 */
static void put_basis(struct buffer *out, const struct table *table)
{
    if (table->weight == NO_COLUMN)
        return;
    put_text(out, ",\n\"keys\":[");
    const char *separator = "";
    vec_each (column, &table->columns) {
        if ((column->spec.flags & (COLUMN_KEY | COLUMN_NO_DATA)) == COLUMN_KEY) {
            put_text_member(out, separator, column->spec.name);
            separator = ",";
        }
    }
    put_text_member(out, "],\"weight\":", table->columns.items[table->weight].spec.name);
    put_text_member(out, ",\"observations\":", table->columns.items[table->observations].spec.name);
    put_text(out, ",\n\"totals\":[");
    separator = "";
    vec_each (event, &table->events) {
        if (!event->rows)
            continue;
        put_text(out, separator);
        put_text_member(out, "{\"event\":", event->name);
        put_format(out,
                   ",\"rows\":%" PRIu64 ",\"weight\":%" PRIu64 ",\"observations\":%" PRIu64
                   ",\"independent\":%" PRIu64,
                   event->rows, event->weight, event->observations, event->independent);
        if (event->whole)
            put_format(out, ",\"whole\":%" PRIu64, event->whole);
        if (event->is_time)
            put_text(out, ",\"is_time\":true");
        put_char(out, '}');
        separator = ",";
    }
    put_char(out, ']');
}

static void put_options(struct buffer *out, const struct settings *options)
{
    vec_each (option, &options->given) {
        put_text(out, option == options->given.items ? ",\n\"options\":[" : ",");
        put_text_member(out, "{\"name\":", option->name);
        put_text_member(out, ",\"value\":", option->value);
        put_text(out, option == vec_last(&options->given) ? "}]" : "}");
    }
}

static void put_table(const struct table *table, struct output *output)
{
    struct buffer *out = &output->buffer;
    put_text_member(out, "\"view\":", table->view);
    AUTO_BUFFER remarks = {0};
    if (put_remarks(&remarks, &table->notes))
        put_text_member(out, ",\"remark\":", buffer_text(&remarks));
    if (table_is_tree(table))
        put_text(out, ",\"tree\":true");
    put_options(out, &table->options);
    put_basis(out, table);
    put_text(out, ",\n\"rows\":[");
    for (size_t row = 0; row < table->rows.count && output_pace(output); row++)
        put_row(out, table, row);
    put_text(out, "\n]");
}

void put_json_notes(struct buffer *out, const struct notes *notes)
{
    static const char *const severities[] = {"info", "warning", "damage"};
    put_char(out, '[');
    vec_each (note, &notes->list) {
        AUTO_BUFFER message = {0};
        put_note(&message, note);
        put_text_member(out,
                        note == notes->list.items ? "{\"key\":" : ",{\"key\":", note->kind->key);
        put_text_member(out, ",\"severity\":", severities[note->kind->severity]);
        if (note->count)
            put_format(out, ",\"count\":%" PRIu64, note->count);
        if (note->offset != NO_OFFSET)
            put_format(out, ",\"offset\":\"0x%" PRIx64 "\"", note->offset);
        put_text_member(out, ",\"message\":", buffer_text(&message));
        put_char(out, '}');
    }
    put_char(out, ']');
}

void render_json(const struct table *table, struct table *const *parts, size_t part_count,
                 const struct notes *notes, struct output *output)
{
    struct buffer *out = &output->buffer;
    put_format(out, "{\"schema\":%d,\"revision\":%d,", REPORT_SCHEMA, REVISION_CURRENT);
    put_table(table, output);
    for (size_t i = 0; i < part_count; i++) {
        put_text(out, i ? ",\n{" : ",\n\"tables\":[{");
        put_table(parts[i], output);
        put_text(out, i + 1 < part_count ? "}" : "}]");
    }
    put_text(out, ",\n\"notes\":");
    put_json_notes(out, notes);
    put_text(out, "}\n");
}
