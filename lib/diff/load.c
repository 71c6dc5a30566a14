#include "diff/load.h"

#include <jansson.h>

#include "base/text.h"
#include "diff/compare.h"

struct loader {
    const json_t *source;
    struct table *table;
    struct hashmap events; /* by the table's copy of the name: the index, plus one */
    struct error *error;
};

bool looks_like_saved_report(struct span bytes)
{
    CLEANUP(text_close) struct text text;
    text_open(&text, (struct span){bytes.data, MIN(bytes.size, SAVED_REPORT_PROBE_SIZE)});
    const char *expected = "{\"";
    for (size_t i = 0; i < text.rest.size; i++) {
        u8 byte = text.rest.data[i];
        if (!*expected)
            return byte >= ' ' && byte < 0x7f;
        if (byte == (u8)*expected)
            expected++;
        else if (!byte || !strchr(" \t\r\n", byte))
            break;
    }
    return false;
}

static const char *text_member(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

/* Tools that keep numbers as doubles write large ones as 1e+17. */
static bool read_amount(const json_t *value, u64 *amount)
{
    double real = json_number_value(value);
    if (!json_is_number(value) || real < 0)
        return false;
    *amount = json_is_integer(value) ? (u64)json_integer_value(value)
              : real < 0x1p64        ? (u64)real
                                     : UINT64_MAX;
    return true;
}

static size_t need_column(struct table *table, const char *name, enum column_type type)
{
    size_t column = table_find_column(table, name);
    return column != NO_COLUMN ? column
                               : table_add_column(table, (struct column_spec){name, NULL, type});
}

static void add_place(struct table *table, const char *dso, size_t prefix)
{
    for (enum place_part part = 0; part < PLACE_PARTS; part++) {
        AUTO_FREE char *name = place_part_name(dso, prefix, part);
        need_column(table, name, place_part_type(part));
    }
}

/* JSON does not declare types, but a key is a number in all rows or in none. */
static enum column_type key_type(const json_t *rows, const char *name)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (text_member(json_array_get(rows, i), name))
            return COLUMN_TEXT;
    return COLUMN_ID;
}

static void add_inclusive_column(struct table *table, const char *name)
{
    AUTO_FREE char *inclusive = xasprintf(INCLUSIVE_PREFIX "%s", name);
    need_column(table, inclusive, COLUMN_COUNT);
}

static bool load_columns(struct loader *loader)
{
    struct table *table = loader->table;
    const json_t *keys = json_object_get(loader->source, "keys");
    const json_t *rows = json_object_get(loader->source, "rows");
    const char *weight = text_member(loader->source, "weight");
    const char *observations = text_member(loader->source, "observations");
    if (!json_is_array(keys) || !json_is_array(rows) || !weight || !observations)
        return fail(loader->error, "it lacks \"keys\", \"weight\", \"observations\" or \"rows\", "
                                   "so it is not the output of bsdecode report");
    if (json_array_size(keys) > MAX_COMPARED_KEYS)
        return fail(loader->error, "it has more than %d keys", MAX_COMPARED_KEYS);
    table->weight = need_column(table, weight, COLUMN_COUNT);
    table->observations = need_column(table, observations, COLUMN_COUNT);
    add_inclusive_column(table, weight);
    add_inclusive_column(table, observations);
    if (json_is_true(json_object_get(loader->source, "tree")))
        table->depth = need_column(table, "depth", COLUMN_COUNT);
    if (!strcmp(weight, LONGEST_COLUMN))
        need_column(table, SUMMED_COLUMN, COLUMN_COUNT);
    for (size_t i = 0, prefix; i < json_array_size(keys); i++) {
        const char *name = json_string_value(json_array_get(keys, i));
        if (!name)
            return fail(loader->error, "key %zu is not a string", i + 1);
        if (names_a_dso(name, &prefix))
            add_place(table, name, prefix);
        size_t column = need_column(table, name, key_type(rows, name));
        table->columns.items[column].spec.flags |= COLUMN_KEY;
    }
    return true;
}

static u64 *event_number(struct loader *loader, const char *name)
{
    return hashmap_put(&loader->events,
                       (u64[]){(uintptr_t)table_keep(loader->table, span_of(name))});
}

static bool load_totals(struct loader *loader)
{
    const json_t *totals = json_object_get(loader->source, "totals");
    for (size_t i = 0; i < json_array_size(totals); i++) {
        const json_t *total = json_array_get(totals, i);
        const char *name = text_member(total, "event");
        if (!name || *event_number(loader, name))
            return fail(loader->error, "total %zu names no event, or repeats one", i + 1);
        *event_number(loader, name) = table_add_event(loader->table, name) + 1;
        struct table_event *event = vec_last(&loader->table->events);
        if (!read_amount(json_object_get(total, "rows"), &event->rows) ||
            !read_amount(json_object_get(total, "weight"), &event->weight) ||
            !read_amount(json_object_get(total, "observations"), &event->observations) ||
            !read_amount(json_object_get(total, "independent"), &event->independent))
            return fail(loader->error,
                        "the total of %s needs \"rows\", \"weight\", \"observations\" and "
                        "\"independent\" as counts",
                        name);
        read_amount(json_object_get(total, "whole"), &event->whole);
        event->is_time = json_is_true(json_object_get(total, "is_time"));
    }
    return true;
}

static bool load_cell(struct table *table, size_t row, size_t column, const json_t *value)
{
    enum column_type type = table->columns.items[column].spec.type;
    const char *text = json_string_value(value);
    if (type == COLUMN_TEXT) {
        table_set_text(table, row, column, text);
        return text;
    }
    u64 cell = json_is_true(value) ? 1 : (u64)json_integer_value(value);
    bool valid = type == COLUMN_HEX ? text && parse_u64(span_of(text), 16, &cell)
                 : type == COLUMN_ID
                     ? json_is_integer(value) || json_is_boolean(value) || read_amount(value, &cell)
                     : read_amount(value, &cell);
    table_set(table, row, column, cell);
    return valid;
}

static u64 depth_of(const struct table *table, size_t row)
{
    return table->depth == NO_COLUMN ? 0 : table_get(table, row, table->depth);
}

static bool has_parent_above(const struct table *table, size_t row)
{
    return row && table->rows.items[row - 1] == table->rows.items[row] &&
           depth_of(table, row) - 1 <= depth_of(table, row - 1);
}

static bool load_rows(struct loader *loader)
{
    struct table *table = loader->table;
    const json_t *rows = json_object_get(loader->source, "rows");
    AUTO_FREE u64 *sums = xcalloc(table->events.count, sizeof *sums);
    for (size_t row = 0; row < json_array_size(rows); row++) {
        const json_t *cells = json_array_get(rows, row);
        const char *name = text_member(cells, "event");
        u64 number = name ? *event_number(loader, name) : 0;
        if (!number)
            return fail(loader->error, "row %zu has no event that \"totals\" lists", row + 1);
        table_add_row(table, (u32)--number);
        for (size_t column = 0; column < table->columns.count; column++) {
            const char *key = table->columns.items[column].spec.name;
            const json_t *value = json_object_get(cells, key);
            bool is_absent = !value || json_is_null(value);
            if (is_absent ? column == table->observations : !load_cell(table, row, column, value))
                return fail(loader->error, "row %zu has no valid \"%s\"", row + 1, key);
        }
        if (depth_of(table, row) && !has_parent_above(table, row))
            return fail(loader->error, "row %zu of the tree has no parent above it", row + 1);
        /* The rows of a tree overlap. */
        sums[number] = add_saturating(table_is_tree(table) ? 0 : sums[number],
                                      table_get(table, row, table->weight));
        if (sums[number] > table->events.items[number].weight)
            return fail(loader->error, "at row %zu, %s weighs more than its total", row + 1, name);
    }
    return true;
}

static bool load_table(struct saved_report *report, const json_t *source, struct error *error)
{
    const char *view = text_member(source, "view");
    if (!view)
        return fail(error, "it names no \"view\", so it is not the output of bsdecode report");
    struct loader loader = {source, table_new(view, view), .error = error};
    vec_push(&report->tables, loader.table);
    hashmap_init(&loader.events, 1, 1);
    bool loaded = load_columns(&loader) && load_totals(&loader) && load_rows(&loader);
    hashmap_free(&loader.events);
    return loaded;
}

static bool load_options(struct table *heading, const json_t *options, struct error *error)
{
    for (size_t i = 0; i < json_array_size(options); i++) {
        const char *name = text_member(json_array_get(options, i), "name");
        const char *value = text_member(json_array_get(options, i), "value");
        if (!name || !value)
            return fail(error, "option %zu needs \"name\" and \"value\" as strings", i + 1);
        table_add_option(heading, name, value);
    }
    return true;
}

static bool load_report(struct saved_report *report, const json_t *root, unsigned newest_schema,
                        struct error *error)
{
    u64 schema;
    if (!read_amount(json_object_get(root, "schema"), &schema) || !schema)
        return fail(error, "it has no \"schema\", so it is not the output of bsdecode report");
    if (schema > newest_schema)
        return fail(error,
                    "the report has schema %" PRIu64 ", and this release reads up to schema %u; "
                    "use a newer bsdecode",
                    schema, newest_schema);
    if (!read_amount(json_object_get(root, "revision"), &report->revision))
        report->revision = 1;
    const json_t *notes = json_object_get(root, "notes"), *parts = json_object_get(root, "tables");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const char *severity = text_member(json_array_get(notes, i), "severity");
        report->had_damage |= severity && !strcmp(severity, "damage");
    }
    if (!load_options(report->heading, json_object_get(root, "options"), error))
        return false;
    const char *view = text_member(root, "view");
    if (!view || strcmp(view, "summary") != 0)
        return load_table(report, root, error);
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (!load_table(report, json_array_get(parts, i), error))
            return false;
    return report->tables.count || fail(error, "the saved summary has no tables");
}

bool saved_report_load(struct saved_report *report, struct span bytes, unsigned newest_schema,
                       struct error *error)
{
    CLEANUP(text_close) struct text text;
    text_open(&text, bytes);
    *report = (struct saved_report){.heading = table_new("", "")};
    const char *start = (const char *)text.rest.data;
    json_error_t why;
    json_t *root = json_loadb(start, text.rest.size, 0, &why);
    /* Jansson's integers are signed, and a sum of periods can take all 64 bits. */
    if (!root && json_error_code(&why) == json_error_numeric_overflow)
        root = json_loadb(start, text.rest.size, JSON_DECODE_INT_AS_REAL, &why);
    if (!root)
        return fail(error, "invalid JSON at line %d, column %d: %s", why.line, why.column,
                    why.text);
    bool loaded = load_report(report, root, newest_schema, error);
    json_decref(root);
    return loaded;
}

void saved_report_free(struct saved_report *report)
{
    vec_each (table, &report->tables)
        table_free(*table);
    vec_free(&report->tables);
    table_free(report->heading);
}
