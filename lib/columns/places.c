#include "columns/places.h"

enum place_style {
    STYLE_INSTRUCTION,
    STYLE_FUNCTION,
    STYLE_FILE,
    /* These have no offset. */
    STYLE_INLINED,
    STYLE_UNNAMED,
    STYLE_TRUNCATED,
};

size_t add_place_columns(struct table *table, const char *prefix, const char *title, unsigned show)
{
    const struct column_spec specs[PLACE_COLUMNS] = {
        {"module", NULL, COLUMN_ID, COLUMN_NO_DATA | COLUMN_PLACE},
        {"label", title, COLUMN_TEXT, COLUMN_NO_DATA | COLUMN_BRANCHES},
        {"file", show & SHOW_FILE ? "File" : NULL, COLUMN_TEXT, COLUMN_NO_DATA | COLUMN_OPTIONAL},
        {"dso", NULL, COLUMN_TEXT, COLUMN_KEY},
        {"offset", NULL, COLUMN_HEX, COLUMN_KEY},
        {"address", NULL, COLUMN_HEX},
        {"symbol", NULL, COLUMN_TEXT},
        {"symbol_offset", NULL, COLUMN_HEX},
        {"line", NULL, COLUMN_TEXT},
        {"line_label", show & SHOW_LINE ? "Line" : NULL, COLUMN_TEXT,
         COLUMN_NO_DATA | COLUMN_OPTIONAL},
        {"source_file", NULL, COLUMN_TEXT, COLUMN_ADDED},
        {"inlined_at", NULL, COLUMN_TEXT, COLUMN_ADDED},
        {"inlined_at_file", NULL, COLUMN_TEXT, COLUMN_ADDED},
        {"inlined_function", NULL, COLUMN_HEX, COLUMN_NO_DATA},
    };
    size_t first = table->columns.count;
    for (size_t i = 0; i < PLACE_COLUMNS; i++) {
        AUTO_FREE char *name = xasprintf("%s%s%s", prefix, *prefix ? "_" : "", specs[i].name);
        struct column_spec spec = specs[i];
        spec.name = name;
        table_add_column(table, spec);
    }
    return first;
}

static void set_module(struct table *table, size_t row, size_t first, struct symbols *symbols,
                       u32 module, enum place_style style)
{
    table_set(table, row, first + PLACE_MODULE, (u64)style << 32 | module);
    if (style == STYLE_TRUNCATED)
        return;
    /* Neighbouring rows are mostly in one module, which saves hashing its path. */
    if (row && table_has(table, row - 1, first + PLACE_DSO) &&
        (u32)table_get(table, row - 1, first) == module)
        table_set(table, row, first + PLACE_DSO, table_get(table, row - 1, first + PLACE_DSO));
    else
        table_set_text(table, row, first + PLACE_DSO,
                       catalog_module(symbols_catalog(symbols), module)->path);
}

void set_instruction(struct table *table, size_t row, size_t first, struct symbols *symbols,
                     struct place place)
{
    set_module(table, row, first, symbols, place.module, STYLE_INSTRUCTION);
    table_set(table, row, first + PLACE_OFFSET, place.offset);
}

void set_function_start(struct table *table, size_t row, size_t first, struct symbols *symbols,
                        struct place place)
{
    set_module(table, row, first, symbols, place.module, STYLE_FUNCTION);
    table_set(table, row, first + PLACE_OFFSET, place.offset);
}

void set_file(struct table *table, size_t row, size_t first, struct symbols *symbols, u32 module)
{
    set_module(table, row, first, symbols, module, STYLE_FILE);
}

void set_function(struct table *table, size_t row, size_t first, struct symbols *symbols,
                  struct function function)
{
    if (function.kind == FUNCTION_SYMBOL || function.kind == FUNCTION_PLACE) {
        set_function_start(table, row, first, symbols, function_place(function));
        return;
    }
    set_module(table, row, first, symbols, function.module,
               function.kind == FUNCTION_INLINED   ? STYLE_INLINED
               : function.kind == FUNCTION_UNNAMED ? STYLE_UNNAMED
                                                   : STYLE_TRUNCATED);
    if (function.kind != FUNCTION_INLINED)
        return;
    /* With no offset to break ties between rows, a label has to, or the pointer below would. */
    AUTO_BUFFER label = {0};
    put_function_form(&label, symbols, function, LABEL_ORIGIN);
    table_set_text(table, row, first + PLACE_LABEL, buffer_text(&label));
    table_set(table, row, first + PLACE_INLINED_FUNCTION, function.offset);
}

static void set_line(struct table *table, size_t row, size_t line_column, size_t file_column,
                     struct source_line line)
{
    if (!line.number)
        return;
    AUTO_BUFFER text = {0};
    put_line_label(&text, &(struct labeller){0}, line);
    table_set_text(table, row, line_column, buffer_text(&text));
    table_set_text(table, row, file_column, line.file);
}

void set_lines(struct table *table, size_t row, size_t first, struct source_line line,
               struct source_line inlined_at)
{
    set_line(table, row, first + PLACE_LINE, first + PLACE_SOURCE_FILE, line);
    set_line(table, row, first + PLACE_INLINED_AT, first + PLACE_INLINED_AT_FILE, inlined_at);
}

static struct source_line get_line(const struct table *table, size_t row, size_t line_column,
                                   size_t file_column)
{
    const char *text = table_get_text(table, row, line_column);
    return (struct source_line){table_get_text(table, row, file_column),
                                text ? (unsigned)strtoul(strrchr(text, ':') + 1, NULL, 10) : 0};
}

struct source_line get_place_line(const struct table *table, size_t row, size_t first)
{
    return get_line(table, row, first + PLACE_LINE, first + PLACE_SOURCE_FILE);
}

static enum place_style style_of(const struct table *table, size_t row, size_t first)
{
    return (enum place_style)(table_get(table, row, first + PLACE_MODULE) >> 32);
}

bool get_place(const struct table *table, size_t row, size_t first, struct place *place)
{
    place->module = (u32)table_get(table, row, first + PLACE_MODULE);
    place->offset = table_get(table, row, first + PLACE_OFFSET);
    return table_has(table, row, first + PLACE_OFFSET);
}

bool is_instruction(const struct table *table, size_t row, size_t first)
{
    return table_has(table, row, first + PLACE_OFFSET) &&
           style_of(table, row, first) == STYLE_INSTRUCTION;
}

bool is_whole_file(const struct table *table, size_t row, size_t first)
{
    return style_of(table, row, first) == STYLE_FILE;
}

struct function get_function(const struct table *table, size_t row, size_t first,
                             struct symbols *symbols)
{
    struct place place;
    if (get_place(table, row, first, &place))
        return function_at(symbols, place);
    enum place_style style = style_of(table, row, first);
    return (struct function){place.module,
                             style == STYLE_INLINED     ? FUNCTION_INLINED
                             : style == STYLE_TRUNCATED ? FUNCTION_TRUNCATED
                                                        : FUNCTION_UNNAMED,
                             {table_get(table, row, first + PLACE_INLINED_FUNCTION)}};
}

typedef void place_handler(struct table *table, size_t row, size_t first,
                           struct labeller *labeller);

static void for_each_place(struct table *table, place_handler *handle, struct labeller *labeller)
{
    for (size_t first = 0; first < table->columns.count; first++)
        for (size_t row = 0;
             (table->columns.items[first].spec.flags & COLUMN_PLACE) && row < table->rows.count;
             row++)
            if (table_has(table, row, first + PLACE_MODULE))
                handle(table, row, first, labeller);
}

static void name_place(struct table *table, size_t row, size_t first, struct labeller *labeller)
{
    struct symbols *symbols = labeller->symbols;
    struct function function = get_function(table, row, first, symbols);
    table_set_text(table, row, first + PLACE_SYMBOL, function_name(symbols, function));
    struct place place;
    u64 address;
    if (!get_place(table, row, first, &place))
        return;
    if (symbols_address(symbols, place, &address))
        table_set(table, row, first + PLACE_ADDRESS, address);
    if (style_of(table, row, first) != STYLE_INSTRUCTION)
        return;
    if (function.kind == FUNCTION_SYMBOL && function_raw_name(symbols, function))
        table_set(table, row, first + PLACE_SYMBOL_OFFSET, place.offset - function.offset);
    struct location location = resolve(symbols, place, RESOLVE_LINES);
    set_lines(table, row, first, location.line, inlined_at(symbols, location));
}

void name_places(struct table *table, struct symbols *symbols)
{
    for_each_place(table, name_place, &(struct labeller){symbols});
}

static void announce_place(struct table *table, size_t row, size_t first, struct labeller *labeller)
{
    labeller_add_function(labeller, get_function(table, row, first, labeller->symbols));
    labeller_add_source(labeller, table_get_text(table, row, first + PLACE_SOURCE_FILE));
    labeller_add_source(labeller, table_get_text(table, row, first + PLACE_INLINED_AT_FILE));
}

static void label_lines(struct table *table, size_t row, size_t first,
                        const struct labeller *labeller)
{
    struct source_line line = get_place_line(table, row, first);
    struct source_line origin =
        get_line(table, row, first + PLACE_INLINED_AT, first + PLACE_INLINED_AT_FILE);
    if (!line.number)
        return;
    AUTO_BUFFER label = {0};
    put_line_label(&label, labeller, line);
    if (origin.number) {
        put_text(&label, " at ");
        put_line_label(&label, labeller, origin);
    }
    table_set_text(table, row, first + PLACE_LINE_LABEL, buffer_text(&label));
}

static void label_place(struct table *table, size_t row, size_t first, struct labeller *labeller)
{
    struct function function = get_function(table, row, first, labeller->symbols);
    AUTO_BUFFER label = {0};
    struct place place;
    if (get_place(table, row, first, &place))
        put_place_label(&label, labeller, place);
    else if (style_of(table, row, first) == STYLE_FILE)
        put_text(&label, table_get_text(table, row, first + PLACE_DSO));
    else
        put_function_label(&label, labeller, function);
    put_text(&label, function.kind == FUNCTION_INLINED ? INLINED_MARK : "");
    table_set_text(table, row, first + PLACE_LABEL, buffer_text(&label));
    if (function.kind == FUNCTION_SYMBOL || function.kind == FUNCTION_INLINED)
        table_set_text(table, row, first + PLACE_FILE, module_label(labeller, function.module));
    label_lines(table, row, first, labeller);
}

void label_places(struct table *table, struct symbols *symbols)
{
    CLEANUP(labeller_free) struct labeller labeller = {symbols};
    for_each_place(table, announce_place, &labeller);
    labeller_settle(&labeller);
    for_each_place(table, label_place, &labeller);
}
