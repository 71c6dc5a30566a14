#include "render/html_tables.h"

#include "base/escape.h"
#include "render/branches.h"
#include "render/shorten.h"

/* JavaScript's numbers are exact up to here. Larger ones go as strings. */
#define LARGEST_EXACT (BIT(53) - 1)

enum {
    NAME_WIDTH = 64,
    LONGEST_PARAMETERS = 20,
    /* Names come roughly in the order of their weight. Those after this many bytes go only in their
     * shortened form, which bounds the page however long they are. */
    WHOLE_NAME_BYTES = 2 << 20,
    SHORTEST_RUN = 4,
};

static const char *const type_names[] = {
    [COLUMN_COUNT] = "count", [COLUMN_ID] = "id",
    [COLUMN_HEX] = "hex",     [COLUMN_DURATION] = "duration",
    [COLUMN_REAL] = "real",   [COLUMN_PERCENT] = "percent",
    [COLUMN_TEXT] = "text",   [COLUMN_HISTOGRAM] = "histogram",
    [COLUMN_FLAG] = "flag",   [COLUMN_TIME] = "time",
    [COLUMN_RATIO] = "ratio", [COLUMN_LIST] = "list",
};

void put_page_string(struct buffer *out, const char *before, const char *text)
{
    AUTO_BUFFER printable = {0};
    put_printable(&printable, span_of(text));
    put_text(out, before);
    put_json_string(out, buffer_span(&printable));
}

/* From 1, since 0 stands for an unknown cell. */
static size_t number_of_text(struct page_texts *texts, const char *text, bool is_name)
{
    const char *pooled = pool_intern(&texts->pool, span_of(text));
    size_t *number = map_put(&texts->numbers, pooled);
    if (!*number) {
        vec_push(&texts->list, (struct page_text){pooled});
        *number = texts->list.count;
    }
    texts->list.items[*number - 1].is_name |= is_name;
    return *number;
}

/* Shortening keeps the end of a name, where a long list of parameters would crowd out the method.
 */
static void put_short_name(struct buffer *out, const char *name)
{
    AUTO_BUFFER plain = {0};
    for (const char *at = name; *at; at++) {
        put_char(&plain, *at);
        const char *end = at;
        for (size_t depth = *at == '('; depth && *++end;)
            depth += (size_t)((*end == '(') - (*end == ')'));
        if (end - at > LONGEST_PARAMETERS) {
            put_text(&plain, "..");
            at = end - 1;
        }
    }
    put_shortened(out, &(struct shortener){0}, span_of(buffer_text(&plain)), NAME_WIDTH);
}

void put_page_texts(struct page_texts *texts, struct output *output)
{
    struct buffer *out = &output->buffer;
    AUTO_BUFFER whole = {0}, shortened = {0};
    size_t name_bytes = 0;
    put_text(out, "[null");
    for (size_t i = 0; i < texts->list.count && output_pace(output); i++) {
        whole.size = shortened.size = 0;
        put_printable(&whole, span_of(texts->list.items[i].text));
        if (!texts->list.items[i].is_name || text_width(buffer_span(&whole)) <= NAME_WIDTH) {
            put_page_string(out, ",\n", buffer_text(&whole));
            continue;
        }
        put_short_name(&shortened, buffer_text(&whole));
        size_t start = out->size;
        put_page_string(out, ",\n[", buffer_text(&shortened));
        if (name_bytes < WHOLE_NAME_BYTES)
            put_page_string(out, ",", buffer_text(&whole));
        put_char(out, ']');
        name_bytes += out->size - start;
    }
    put_char(out, ']');
    pool_free(&texts->pool);
    map_free(&texts->numbers);
    vec_free(&texts->list);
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

static void put_list(struct buffer *out, const struct table *table, size_t row, size_t column)
{
    const u64 *words;
    size_t count = table_get_list(table, row, column, &words);
    put_char(out, '[');
    for (size_t i = 0; i < count; i++) {
        put_text(out, i ? "," : "");
        put_decimal(out, words[i]);
    }
    put_char(out, ']');
}

static bool is_real(enum column_type type)
{
    return type == COLUMN_REAL || type == COLUMN_RATIO || type == COLUMN_PERCENT;
}

static void put_value(struct buffer *out, const struct table *table, size_t row, size_t column)
{
    const struct column_spec *spec = &table->columns.items[column].spec;
    u64 cell = table_get(table, row, column);
    bool is_signed = spec->type == COLUMN_ID || (spec->flags & COLUMN_SIGNED);
    u64 magnitude = is_signed && (i64)cell < 0 ? -cell : cell;
    const char *quote = !is_real(spec->type) && magnitude > LARGEST_EXACT ? "\"" : "";
    if (spec->type == COLUMN_HISTOGRAM) {
        put_histogram(out, table, row, column);
    } else if (spec->type == COLUMN_LIST) {
        put_list(out, table, row, column);
    } else if (spec->type == COLUMN_HEX && !*quote) {
        put_decimal(out, cell);
    } else {
        put_text(out, quote);
        put_cell_number(out, table, row, column);
        put_text(out, quote);
    }
}

static bool same_cells(const struct table *table, size_t column, size_t a, size_t b)
{
    return table_has(table, a, column) == table_has(table, b, column) &&
           table_get(table, a, column) == table_get(table, b, column);
}

/* After a cell: {"n": N} for the N that equal it, if those are many. Returns the next row. */
static size_t put_repeats(struct buffer *out, const struct table *table, size_t row, size_t column)
{
    size_t end = row + 1;
    /* What doubts a figure shows in its text. */
    bool has_doubts = column + 1 < table->columns.count &&
                      (table->columns.items[column + 1].spec.flags & COLUMN_DOUBTS);
    while (!has_doubts && end < table->rows.count && same_cells(table, column, row, end))
        end++;
    if (end - row <= SHORTEST_RUN)
        return row + 1;
    put_format(out, ",{\"n\":%zu}", end - row - 1);
    return end;
}

static void put_values(const struct table *table, size_t column, struct output *output)
{
    struct buffer *out = &output->buffer;
    put_text(out, ",\"values\":[");
    for (size_t row = 0; row < table->rows.count && output_pace(output);
         row = put_repeats(out, table, row, column)) {
        put_text(out, row ? "," : "");
        if (table_has(table, row, column))
            put_value(out, table, row, column);
        else
            put_text(out, "null");
    }
    put_char(out, ']');
}

static void put_texts(struct page_texts *texts, const struct table *table, size_t column,
                      struct output *output)
{
    struct buffer *out = &output->buffer;
    bool is_name = table->columns.items[column].spec.flags & COLUMN_BRANCHES;
    AUTO_BUFFER text = {0};
    put_text(out, ",\"texts\":[");
    for (size_t row = 0; row < table->rows.count && output_pace(output);
         row = put_repeats(out, table, row, column)) {
        text.size = 0;
        put_cell_for_people(&text, table, row, column);
        put_text(out, row ? "," : "");
        put_decimal(out, text.size ? number_of_text(texts, buffer_text(&text), is_name) : 0);
    }
    put_char(out, ']');
}

static void put_branches(struct page_texts *texts, const struct table *table, struct buffer *out)
{
    CLEANUP(tree_branches_free) struct tree_branches branches = tree_branches_of(table);
    put_text(out, ",\"branches\":[");
    for (size_t row = 0; row < table->rows.count; row++) {
        put_text(out, row ? "," : "");
        put_decimal(out, number_of_text(texts, branches.rows[row], false));
    }
    put_char(out, ']');
}

static void put_column(struct page_texts *texts, const struct table *table, size_t column,
                       struct output *output)
{
    struct buffer *out = &output->buffer;
    const struct column_spec *spec = &table->columns.items[column].spec;
    put_page_string(out, "\n{\"name\":", spec->name);
    put_page_string(out, ",\"type\":", type_names[spec->type]);
    if (spec->title || spec->type == COLUMN_HISTOGRAM)
        put_page_string(out, ",\"title\":", spec->title ? spec->title : "Distribution");
    /* A real that is only read is only shown, and never summed. */
    if (spec->type != COLUMN_TEXT && (spec->title || !is_real(spec->type)))
        put_values(table, column, output);
    if (spec->type == COLUMN_TEXT || spec->title || is_real(spec->type))
        put_texts(texts, table, column, output);
    if (spec->title && (spec->flags & COLUMN_BRANCHES) && table->depth != NO_COLUMN)
        put_branches(texts, table, out);
    put_char(out, '}');
}

static void put_columns(struct page_texts *texts, const struct table *table, struct output *output)
{
    const char *separator = "";
    put_text(&output->buffer, ",\"columns\":[");
    vec_each (column, &table->columns) {
        if (!column->cells || !(column->spec.title || column->spec.type == COLUMN_HISTOGRAM ||
                                (column->spec.flags & COLUMN_FOR_PAGE)))
            continue;
        put_text(&output->buffer, separator);
        put_column(texts, table, (size_t)(column - table->columns.items), output);
        separator = ",";
    }
    put_char(&output->buffer, ']');
}

/* An event's rows are next to each other. */
static void put_events(const struct table *table, struct output *output)
{
    struct buffer *out = &output->buffer;
    const u32 *events = table->rows.items;
    put_text(out, ",\"events\":[");
    for (size_t first = 0, end = 0; first < table->rows.count && output_pace(output); first = end) {
        while (end < table->rows.count && events[end] == events[first])
            end++;
        const struct table_event *event = &table->events.items[events[first]];
        put_page_string(out, first ? ",\n{\"name\":" : "\n{\"name\":", event->name);
        put_format(out, ",\"first\":%zu,\"end\":%zu,\"counted_rows\":%zu", first, end,
                   table_counted_rows(table, first));
        put_format(out,
                   ",\"total_rows\":%" PRIu64 ",\"observations\":%" PRIu64 ",\"whole\":%" PRIu64,
                   event->rows, event->observations, table_event_whole(event));
        put_char(out, '}');
    }
    put_char(out, ']');
}

static bool has_keys(const struct table *table)
{
    vec_each (column, &table->columns)
        if (column->spec.flags & COLUMN_KEY)
            return true;
    return false;
}

void put_page_table(struct page_texts *texts, const struct table *table, struct output *output)
{
    struct buffer *out = &output->buffer;
    put_page_string(out, "\n{\"view\":", table->view);
    put_page_string(out, ",\"title\":", table->title);
    put_text(out, table_is_tree(table) ? ",\"is_tree\":true" : "");
    put_text(out, has_keys(table) ? ",\"has_keys\":true" : "");
    AUTO_BUFFER remarks = {0};
    if (put_remarks(&remarks, &table->notes))
        put_page_string(out, ",\"remark\":", buffer_text(&remarks));
    put_events(table, output);
    put_columns(texts, table, output);
    put_char(out, '}');
}
