#include "render/html.h"

#include "base/escape.h"
#include "render/branches.h"
#include "render/html/assets.h"

/* JavaScript's numbers are exact up to here. Larger ones go as strings. */
#define LARGEST_EXACT (BIT(53) - 1)

static const char *const type_names[] = {
    [COLUMN_COUNT] = "count", [COLUMN_ID] = "id",
    [COLUMN_HEX] = "hex",     [COLUMN_DURATION] = "duration",
    [COLUMN_REAL] = "real",   [COLUMN_PERCENT] = "percent",
    [COLUMN_TEXT] = "text",   [COLUMN_HISTOGRAM] = "histogram",
    [COLUMN_FLAG] = "flag",   [COLUMN_TIME] = "time",
    [COLUMN_RATIO] = "ratio",
};

/* Printable first, so that a browser shows what a terminal would. */
static void put_string(struct buffer *out, const char *before, const char *text)
{
    AUTO_BUFFER printable = {0};
    put_printable(&printable, span_of(text));
    put_text(out, before);
    put_json_string(out, buffer_span(&printable));
}

/* The least value with the same three leading bits: four bins to a power of two. */
static u64 bin_of(u64 value)
{
    return value < 8 ? value : value & -BIT(61 - __builtin_clzll(value));
}

/* [[least value, count], ...] */
static void put_histogram(struct buffer *out, const struct table *table, size_t row, size_t column)
{
    const struct histogram_bucket *buckets;
    size_t count = table_get_histogram(table, row, column, &buckets);
    put_char(out, '[');
    for (size_t i = 0; i < count;) {
        put_text(out, i ? "," : "");
        u64 bin = bin_of(buckets[i].low), sum = 0;
        for (; i < count && bin_of(buckets[i].low) == bin; i++)
            sum += buckets[i].count;
        put_format(out, "[%" PRIu64 ",%" PRIu64 "]", bin, sum);
    }
    put_char(out, ']');
}

/* A browser would close up the ordinary spaces between a tree's branches. */
static void put_label(struct buffer *out, const char *branches, const char *text)
{
    AUTO_BUFFER label = {0};
    for (; *branches; branches++)
        put_text(&label, *branches == ' ' ? "\u00a0" : (char[]){*branches, 0});
    put_text(&label, text);
    put_string(out, "", buffer_text(&label));
}

static void put_cell(struct buffer *out, const struct table *table,
                     const struct tree_branches *branches, size_t row, size_t column)
{
    enum column_type type = table->columns.items[column].spec.type;
    u64 cell = table_get(table, row, column);
    if (!table_has(table, row, column)) {
        put_text(out, "null");
    } else if (type == COLUMN_TEXT) {
        put_label(out, branches_before(branches, &table->columns.items[column].spec, row),
                  table_get_text(table, row, column));
    } else if (type == COLUMN_HISTOGRAM) {
        put_histogram(out, table, row, column);
    } else {
        bool is_real = type == COLUMN_REAL || type == COLUMN_RATIO || type == COLUMN_PERCENT;
        u64 magnitude = type == COLUMN_ID && (i64)cell < 0 ? -cell : cell;
        const char *quote =
            type == COLUMN_HEX || (!is_real && magnitude > LARGEST_EXACT) ? "\"" : "";
        put_text(out, quote);
        put_cell_number(out, table, row, column);
        put_text(out, quote);
    }
}

static bool is_shown(const struct column *column)
{
    return column->cells && (column->spec.title || column->spec.type == COLUMN_HISTOGRAM ||
                             (column->spec.flags & COLUMN_DOUBTS));
}

static void put_row(struct buffer *out, const struct table *table,
                    const struct tree_branches *branches, size_t row)
{
    const char *separator = "";
    put_text(out, "\n[");
    for (size_t column = 0; column < table->columns.count; column++) {
        if (is_shown(&table->columns.items[column])) {
            put_text(out, separator);
            put_cell(out, table, branches, row, column);
            separator = ",";
        }
    }
    put_char(out, ']');
}

static void put_columns(struct buffer *out, const struct table *table)
{
    const char *opening = "{\"name\":";
    put_text(out, ",\n\"columns\":[");
    vec_each (column, &table->columns) {
        if (!is_shown(column))
            continue;
        put_string(out, opening, column->spec.name);
        put_string(out, ",\"title\":", column->spec.title ? column->spec.title : "Distribution");
        put_string(out, ",\"type\":",
                   column->spec.flags & COLUMN_DOUBTS ? "doubts" : type_names[column->spec.type]);
        put_char(out, '}');
        opening = ",{\"name\":";
    }
    put_char(out, ']');
}

/* An event's rows are next to each other. */
static void put_events(const struct table *table, struct output *output)
{
    struct buffer *out = &output->buffer;
    CLEANUP(tree_branches_free) struct tree_branches branches = tree_branches_of(table);
    put_text(out, ",\n\"events\":[");
    for (size_t row = 0; row < table->rows.count && output_pace(output); row++) {
        const u32 *events = table->rows.items;
        if (row && events[row] == events[row - 1]) {
            put_char(out, ',');
        } else {
            const struct table_event *event = &table->events.items[events[row]];
            put_string(out, row ? "]},\n{\"name\":" : "{\"name\":", event->name);
            put_format(out, ",\"counted_rows\":%zu", table_counted_rows(table, row));
            put_format(out, ",\"total_rows\":%" PRIu64 ",\"observations\":%" PRIu64 ",\"rows\":[",
                       event->rows, event->observations);
        }
        put_row(out, table, &branches, row);
    }
    put_text(out, table->rows.count ? "]}]" : "]");
}

static void put_table(const char *before, const struct table *table, struct output *output)
{
    struct buffer *out = &output->buffer;
    if (!table)
        return;
    put_text(out, before);
    put_string(out, "{\"view\":", table->view);
    put_string(out, ",\"title\":", table->title);
    put_text(out, table_is_tree(table) ? ",\"tree\":true" : "");
    AUTO_BUFFER remarks = {0};
    if (put_remarks(&remarks, &table->notes))
        put_string(out, ",\"remark\":", buffer_text(&remarks));
    put_columns(out, table);
    put_events(table, output);
    put_char(out, '}');
}

static void put_data(const struct page *page, struct output *output)
{
    struct buffer *out = &output->buffer;
    put_string(out, "{\"title\":", page->title);
    put_string(out, ",\"headline\":", page->headline);
    put_text(out, ",\n\"notes\":");
    put_json_notes(out, page->notes);
    put_table(",\n\"overview\":", page->overview, output);
    put_table(",\n\"flame\":", page->flame, output);
    put_table(",\n\"timeline\":", page->timeline, output);
    put_text(out, ",\n\"tables\":[");
    for (size_t i = 0; i < page->table_count; i++)
        put_table(i ? ",\n" : "", page->tables[i], output);
    put_text(out, "]}");
}

void render_html(const struct page *page, struct output *output)
{
    struct buffer *out = &output->buffer;
    put_format(out,
               "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
               "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
               "base-uri 'none'; form-action 'none'; style-src '%s'; script-src '%s'\">\n"
               "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
               "<title>bsdecode report</title>\n<style>%s</style>\n</head>\n<body>\n"
               "<noscript>This report needs JavaScript, and no network. Where scripts are blocked, "
               "save the file and open the copy.</noscript>\n"
               "<script id=\"data\" type=\"application/json\">",
               html_style_digest, html_script_digest, html_style);
    put_data(page, output);
    put_format(out, "</script>\n<script>%s</script>\n</body>\n</html>\n", html_script);
}
