#include "browse/subject.h"

#include "base/escape.h"
#include "columns/places.h"
#include "query/time_window.h"
#include "render/render.h"
#include "render/shorten.h"

static const char *keep(struct pool *texts, struct buffer *text)
{
    const char *kept = pool_intern(texts, span_of(buffer_text(text)));
    text->size = 0;
    return kept;
}

/*
 * The linker's name tells overloads apart, and an exact match saves the filter a pass over the
 * samples. Only static functions of one name need more: `has_namesake` says that a table met one.
 */
static void put_symbol(struct buffer *out, struct symbols *symbols, struct function function,
                       bool has_namesake)
{
    const char *raw_name = function_raw_name(symbols, function);
    if (!raw_name)
        put_function_label(out, &(struct labeller){symbols}, function);
    else if (has_namesake)
        put_function_form(out, symbols, function, LABEL_ORIGIN);
    else
        put_text(out, raw_name);
}

static struct subject subject_of(struct symbols *symbols, struct pool *texts,
                                 struct function function, bool has_namesake)
{
    struct subject subject = {function};
    AUTO_BUFFER text = {0};
    put_function_label(&text, &(struct labeller){symbols}, function);
    put_text(&text, function.kind == FUNCTION_INLINED ? INLINED_MARK : "");
    subject.label = keep(texts, &text);
    put_symbol(&text, symbols, function, has_namesake);
    subject.symbol = keep(texts, &text);
    if (function.module >= FIRST_NAMED_MODULE && function.kind != FUNCTION_TRUNCATED)
        subject.dso = pool_intern(
            texts, span_of(path_basename(
                       catalog_module(symbols_catalog(symbols), function.module)->path)));
    return subject;
}

void put_subject(struct buffer *out, const struct subject *subject, size_t width)
{
    const size_t narrowest = 16;
    AUTO_BUFFER label = {0};
    put_printable(&label, span_of(subject->label));
    put_shortened(out, &(struct shortener){0}, span_of(buffer_text(&label)), MAX(width, narrowest));
}

struct spot spot_at(struct symbols *symbols, struct pool *texts, struct place place)
{
    return (struct spot){subject_of(symbols, texts, function_at(symbols, place), false), true,
                         place};
}

static bool has_place(const struct table *table, size_t row, size_t column)
{
    return (table->columns.items[column].spec.flags & COLUMN_PLACE) &&
           table_has(table, row, column);
}

static bool ends_with_origin(const char *label)
{
    const char *bracket = label ? strrchr(label, '[') : NULL;
    return bracket && bracket > label && bracket[-1] == ' ' &&
           (strstr(bracket, "0x") || span_starts_with(span_of(bracket), "[line "));
}

/* A row of whole stacks has no place, and just names its function. */
static struct spot spot_by_name(struct pool *texts, const struct table *table, size_t row)
{
    size_t column = table_find_column(table, "symbol");
    if (column == NO_COLUMN || table->columns.items[column].spec.type != COLUMN_TEXT ||
        !table_has(table, row, column))
        return (struct spot){0};
    const char *name = pool_intern(texts, span_of(table_get_text(table, row, column)));
    return (struct spot){{.label = name, .symbol = name}};
}

struct spot spot_of_row(struct symbols *symbols, struct pool *texts, const struct table *table,
                        size_t row, const struct subject *known)
{
    size_t first = NO_COLUMN;
    for (size_t column = 0; column < table->columns.count; column++) {
        if (!has_place(table, row, column) || is_whole_file(table, row, column))
            continue;
        first = column;
        if (!known || !same_function(get_function(table, row, first, symbols), known->function))
            break;
    }
    if (first == NO_COLUMN)
        return spot_by_name(texts, table, row);
    struct spot spot = {
        subject_of(symbols, texts, get_function(table, row, first, symbols),
                   ends_with_origin(table_get_text(table, row, first + PLACE_LABEL))),
        is_instruction(table, row, first)};
    get_place(table, row, first, &spot.place);
    const char *line = table_get_text(table, row, first + PLACE_LINE);
    if (line && (table->columns.items[first + PLACE_LINE].spec.flags & COLUMN_KEY))
        spot.line = pool_intern(texts, span_of(line));
    return spot;
}

const char *file_of_row(struct pool *texts, const struct table *table, size_t row)
{
    for (size_t column = 0; column < table->columns.count; column++) {
        if (!has_place(table, row, column) || !table_has(table, row, column + PLACE_DSO))
            continue;
        /* The label is the base name, unless another file of the table has that too. */
        const char *label = table_get_text(table, row, column + PLACE_FILE),
                   *path = table_get_text(table, row, column + PLACE_DSO);
        return pool_intern(texts, span_of(label ? label : path));
    }
    return NULL;
}

static size_t key_column(const struct table *table, size_t row, const char *name)
{
    size_t column = table_find_column(table, name);
    return column != NO_COLUMN && (table->columns.items[column].spec.flags & COLUMN_KEY) &&
                   table_has(table, row, column)
               ? column
               : NO_COLUMN;
}

static void put_offset_in_time(struct buffer *out, u64 nanoseconds)
{
    put_char(out, '+');
    put_seconds(out, nanoseconds, 9);
    while (out->data[out->size - 1] == '0')
        out->size--;
    out->size -= out->data[out->size - 1] == '.';
}

/* --time includes its end, and an interval does not. */
static void put_span(struct buffer *out, u64 start, const struct question *asked)
{
    struct setting given = {"interval", question_get(asked, "interval")};
    u64 interval = 1;
    read_interval(&(struct settings){{&given, given.value != NULL}}, &interval, &(struct error){0});
    put_offset_in_time(out, start);
    put_char(out, ',');
    put_offset_in_time(out, add_saturating(start, interval - 1));
}

bool filter_by_row(struct question *question, struct pool *texts, const struct question *asked,
                   const struct table *table, size_t row)
{
    static const char *const keys[] = {"pid", "tid", "comm", "cpu", "mode", "domain", "time"};
    bool has_any = false;
    AUTO_BUFFER value = {0};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        size_t column = key_column(table, row, keys[i]);
        /* A process or a thread brings its name along, and that needs no filter. */
        if (column == NO_COLUMN || (has_any && !strcmp(keys[i], "comm")))
            continue;
        if (table->columns.items[column].spec.type == COLUMN_TIME)
            put_span(&value, table_get(table, row, column), asked);
        else if (strcmp(keys[i], "time") != 0)
            put_cell_for_people(&value, table, row, column);
        else
            continue;
        question_set(question, keys[i], keep(texts, &value));
        has_any = true;
    }
    return has_any;
}
