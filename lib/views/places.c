#include "views/places.h"

size_t add_place_columns(struct table *table, const char *prefix, const char *title, unsigned show)
{
    const struct column_spec specs[PLACE_COLUMNS] = {
        {"module", NULL, COLUMN_ID, COLUMN_NO_DATA | COLUMN_PLACE},
        {"label", title, COLUMN_TEXT, COLUMN_NO_DATA},
        {"file", show & SHOW_FILE ? "File" : NULL, COLUMN_TEXT, COLUMN_NO_DATA | COLUMN_OPTIONAL},
        {"dso", NULL, COLUMN_TEXT, COLUMN_KEY},
        {"offset", NULL, COLUMN_HEX, COLUMN_KEY},
        {"address", NULL, COLUMN_HEX},
        {"symbol", NULL, COLUMN_TEXT},
        {"symbol_offset", NULL, COLUMN_HEX},
        {"line", show & SHOW_LINE ? "Line" : NULL, COLUMN_TEXT, COLUMN_OPTIONAL},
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

void set_place(struct table *table, size_t row, size_t first, const struct catalog *catalog,
               struct place place, enum place_style style)
{
    table_set(table, row, first + PLACE_MODULE, (u64)style << 32 | place.module);
    /* Neighbouring rows are mostly in one module, which saves hashing its path. */
    if (row && table_has(table, row - 1, first) &&
        (u32)table_get(table, row - 1, first) == place.module)
        table_set(table, row, first + PLACE_DSO, table_get(table, row - 1, first + PLACE_DSO));
    else
        table_set_text(table, row, first + PLACE_DSO, catalog_module(catalog, place.module)->path);
    if (style != PLACE_OF_DSO)
        table_set(table, row, first + PLACE_OFFSET, place.offset);
}

bool get_place(const struct table *table, size_t row, size_t first, struct place *place)
{
    place->module = (u32)table_get(table, row, first + PLACE_MODULE);
    place->offset = table_get(table, row, first + PLACE_OFFSET);
    return table_has(table, row, first + PLACE_MODULE);
}

void set_line(struct table *table, size_t row, size_t column, struct source_line line)
{
    AUTO_BUFFER text = {0};
    put_text(&text, path_basename(line.file));
    put_char(&text, ':');
    put_decimal(&text, line.number);
    table_set_text(table, row, column, buffer_text(&text));
}

static void put_label(struct buffer *out, const struct catalog *catalog, struct symbols *symbols,
                      struct place place, const struct symbol *symbol)
{
    if (symbol)
        put_text(out, symbols_name(symbols, symbol, NAME_SHORT));
    else if (place.module >= FIRST_NAMED_MODULE)
        put_text(out, path_basename(catalog_module(catalog, place.module)->path));
    if (symbol && place.offset == symbol->start)
        return;
    if (symbol || place.module >= FIRST_NAMED_MODULE)
        put_char(out, '+');
    put_address(out, place.offset - (symbol ? symbol->start : 0));
}

void put_place_label(struct buffer *out, const struct catalog *catalog, struct symbols *symbols,
                     struct place place)
{
    put_label(out, catalog, symbols, place, symbols_function(symbols, place));
}

struct place function_start(struct symbols *symbols, struct place place)
{
    const struct symbol *symbol = symbols_function(symbols, place);
    return (struct place){place.module, symbol ? symbol->start : place.offset};
}

static void name_place(struct table *table, size_t row, size_t first, const struct catalog *catalog,
                       struct symbols *symbols, struct buffer *label)
{
    struct place place;
    if (!get_place(table, row, first, &place))
        return;
    u64 style = table_get(table, row, first + PLACE_MODULE) >> 32, address;
    const char *path = catalog_module(catalog, place.module)->path;
    if (style == PLACE_OF_DSO) {
        table_set_text(table, row, first + PLACE_LABEL, path);
        return;
    }
    const struct symbol *symbol = symbols_function(symbols, place);
    label->size = 0;
    put_label(label, catalog, symbols, place, symbol);
    table_set_text(table, row, first + PLACE_LABEL, buffer_text(label));
    if (symbols_address(symbols, place, &address))
        table_set(table, row, first + PLACE_ADDRESS, address);
    if (symbol) {
        table_set_text(table, row, first + PLACE_FILE, path_basename(path));
        table_set_text(table, row, first + PLACE_SYMBOL, symbols_name(symbols, symbol, NAME_SHORT));
    }
    if (symbol && style == PLACE_OF_INSTRUCTION)
        table_set(table, row, first + PLACE_SYMBOL_OFFSET, place.offset - symbol->start);
    struct source_line line;
    if (style == PLACE_OF_INSTRUCTION && symbols_line(symbols, place, &line))
        set_line(table, row, first + PLACE_LINE, line);
}

void name_places(struct table *table, const struct catalog *catalog, struct symbols *symbols)
{
    AUTO_BUFFER label = {0};
    for (size_t first = 0; first < table->columns.count; first++)
        if (table->columns.items[first].spec.flags & COLUMN_PLACE)
            for (size_t row = 0; row < table->rows.count; row++)
                name_place(table, row, first, catalog, symbols, &label);
}
