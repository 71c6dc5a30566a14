/* Aligned tables that fit the screen. */
#include "render/text.h"

#include "base/escape.h"
#include "render/branches.h"
#include "render/shorten.h"

/* Text is squeezed to COMFORTABLE before optional columns go, and to NARROWEST after. */
enum {
    GAP = 2,
    SUMMARY_EVENTS = 5,
    NARROWEST = 10,
    COMFORTABLE = 28,
    WIDEST_PADDING = 64
};

/* Shortened names are kept apart within so many rows, so that no row depends on all the others. */
enum {
    BLOCK_ROWS = 1024
};

#define NO_BLOCK SIZE_MAX

struct shown_column {
    size_t index;
    const struct column_spec *spec;
    size_t width;
    bool is_narrowed;
    struct shortener shortener; /* of a text column that had to be narrowed */
};

struct text_sheet {
    const struct table *table;
    const struct table *origin; /* the table, or the one whose events it lists */
    struct text_style style;
    bool is_outline;
    size_t begin, end;                 /* the rows of one event */
    VEC(struct shown_column) measured; /* as those rows would have them */
    VEC(struct shown_column) columns;  /* as they fit the screen */
    size_t block;                      /* the first of the rows that the shorteners know */
    struct tree_branches branches;
    struct buffer raw, cell, fitted;
};

static struct span printable_cell(struct text_sheet *sheet, size_t row, size_t column)
{
    sheet->raw.size = sheet->cell.size = 0;
    put_cell_for_people(&sheet->raw, sheet->table, row, column);
    put_printable(&sheet->cell, buffer_span(&sheet->raw));
    return buffer_span(&sheet->cell);
}

static struct span printable_title(struct text_sheet *sheet, const struct column_spec *spec)
{
    sheet->cell.size = 0;
    put_printable(&sheet->cell, span_of(spec->title));
    return buffer_span(&sheet->cell);
}

/* A column with nothing in it is left out. */
static void measure_columns(struct text_sheet *sheet)
{
    sheet->measured.count = 0;
    for (size_t i = 0; i < sheet->table->columns.count; i++) {
        const struct column_spec *spec = &sheet->table->columns.items[i].spec;
        size_t width = 0;
        for (size_t row = sheet->begin; spec->title && row < sheet->end; row++) {
            struct span cell = printable_cell(sheet, row, i),
                        branches = span_of(branches_before(&sheet->branches, spec, row));
            /* No text has more columns than bytes. */
            if (cell.size + branches.size > width)
                width = MAX(width, text_width(cell) + text_width(branches));
        }
        size_t title = width ? text_width(printable_title(sheet, spec)) : 0;
        if (width)
            vec_push(&sheet->measured, (struct shown_column){i, spec, MAX(width, title)});
    }
}

static bool may_narrow(const struct shown_column *column)
{
    return column->spec->type == COLUMN_TEXT && !(column->spec->flags & COLUMN_WHOLE);
}

/* If no text column is wider than `cap`. */
static size_t line_width(const struct text_sheet *sheet, size_t cap)
{
    size_t width = 0;
    vec_each (column, &sheet->columns)
        width += (width ? GAP : 0) + (may_narrow(column) ? MIN(column->width, cap) : column->width);
    return width;
}

/* The rightmost first. */
static bool drop_optional_column(struct text_sheet *sheet)
{
    struct shown_column *victim = NULL;
    vec_each (column, &sheet->columns)
        if (column->spec->flags & COLUMN_OPTIONAL)
            victim = column;
    if (victim)
        memmove(victim, victim + 1, (size_t)(vec_last(&sheet->columns) - victim) * sizeof *victim);
    sheet->columns.count -= victim != NULL;
    return victim;
}

static void forget_texts(struct text_sheet *sheet)
{
    vec_each (column, &sheet->columns) {
        shortener_free(&column->shortener);
        column->shortener = (struct shortener){0};
    }
    sheet->block = NO_BLOCK;
}

static void fit_columns(struct text_sheet *sheet)
{
    forget_texts(sheet);
    sheet->columns.count = 0;
    vec_each (column, &sheet->measured)
        vec_push(&sheet->columns, *column);
    size_t screen = sheet->style.width, cap = screen ? screen : WIDEST_PADDING;
    /* The branches of a tree take about as much room as its names. */
    size_t comfortable = table_is_tree(sheet->table) ? 2 * COMFORTABLE : COMFORTABLE;
    while (screen && line_width(sheet, comfortable) > screen && drop_optional_column(sheet))
        continue;
    while (screen && cap > NARROWEST && line_width(sheet, cap) > screen)
        cap--;
    vec_each (column, &sheet->columns) {
        column->is_narrowed = may_narrow(column) && column->width > cap;
        if (column->is_narrowed)
            column->width = cap;
    }
}

/* The room that a row's text has. Deep in a tree it rather overflows than vanishes. */
static size_t room_for(const struct text_sheet *sheet, const struct shown_column *column,
                       size_t row)
{
    size_t taken = text_width(span_of(branches_before(&sheet->branches, column->spec, row)));
    size_t least = taken && column->is_narrowed ? taken + NARROWEST : taken;
    return MAX(column->width, least) - taken;
}

static bool is_shortened(const struct text_sheet *sheet, const struct shown_column *column)
{
    return column->spec->type == COLUMN_TEXT && sheet->style.width;
}

/* In a tree a row's position tells it apart, and the room is better spent on the name. */
static void announce_texts(struct text_sheet *sheet, size_t near_row)
{
    size_t block = near_row - (near_row - sheet->begin) % BLOCK_ROWS;
    if (block == sheet->block || table_is_tree(sheet->table))
        return;
    forget_texts(sheet);
    sheet->block = block;
    vec_each (column, &sheet->columns) {
        if (!is_shortened(sheet, column) || (column->spec->flags & COLUMN_WRAPS))
            continue;
        for (size_t row = block; row < MIN(block + BLOCK_ROWS, sheet->end); row++)
            shortener_add(&column->shortener, printable_cell(sheet, row, column->index),
                          room_for(sheet, column, row));
    }
}

/* As many of a list's parts as fit, and at least one. Removes them from `text`. */
static struct span take_line(struct span *text, size_t width)
{
    size_t size = text->size;
    if (text_width(*text) > width) {
        size_t fits = text_prefix_size(*text, width);
        for (size_t i = 1; i < text->size && (i <= fits || size == text->size); i++)
            if ((text->data[i - 1] == ',' && text->data[i] == ' ') || text->data[i - 1] == ';')
                size = i;
    }
    struct span line = {text->data, size};
    size += size < text->size && text->data[size] == ' ';
    *text = (struct span){text->data + size, text->size - size};
    return line;
}

static void put_aligned(struct text_sheet *sheet, struct buffer *out,
                        const struct shown_column *column, struct span text, size_t room)
{
    bool is_text = column->spec->type == COLUMN_TEXT;
    size_t width = text_width(text);
    if (is_shortened(sheet, column) && width > room) {
        sheet->fitted.size = 0;
        put_shortened(&sheet->fitted, &column->shortener, text, room);
        text = buffer_span(&sheet->fitted);
        width = text_width(text);
    }
    size_t padding = room - MIN(width, room);
    put_spaces(out, is_text ? 0 : padding);
    put_bytes(out, text.data, text.size);
    put_spaces(out, (is_text ? padding : 0) + GAP);
}

static void end_line(struct buffer *out, const char *reset)
{
    while (out->size && out->data[out->size - 1] == ' ')
        out->size--;
    put_text(out, reset);
    put_char(out, '\n');
}

static void hand_over(const struct text_sheet *sheet, struct output *output, enum line_role role,
                      size_t row)
{
    if (sheet->origin != sheet->table)
        row = table_get(sheet->table, row, table_find_column(sheet->table, "origin"));
    hand_over_lines(sheet->style.sink, output, (struct line_meaning){role, sheet->origin, row});
}

void text_sheet_put_row(struct text_sheet *sheet, struct buffer *out, size_t row)
{
    announce_texts(sheet, row);
    size_t indent = 0;
    vec_each (column, &sheet->columns) {
        struct span text = printable_cell(sheet, row, column->index);
        bool wraps = (column->spec->flags & COLUMN_WRAPS) && sheet->style.width && text.size;
        put_text(out, branches_before(&sheet->branches, column->spec, row));
        put_aligned(sheet, out, column, wraps ? take_line(&text, column->width) : text,
                    room_for(sheet, column, row));
        while (wraps && text.size) {
            end_line(out, "");
            put_spaces(out, indent);
            put_aligned(sheet, out, column, take_line(&text, column->width), column->width);
        }
        indent += column->width + GAP;
    }
    end_line(out, "");
}

static void put_row(struct text_sheet *sheet, struct output *output, size_t row)
{
    if (sheet->is_outline) {
        sheet->style.sink->take(sheet->style.sink, (struct span){0},
                                (struct line_meaning){LINE_ROW, sheet->table, row});
        return;
    }
    text_sheet_put_row(sheet, &output->buffer, row);
    hand_over(sheet, output, LINE_ROW, row);
}

static void put_heading(struct text_sheet *sheet, struct output *output,
                        const struct table_event *event)
{
    struct buffer *out = &output->buffer;
    hand_over_lines(sheet->style.sink, output, (struct line_meaning){LINE_TEXT});
    bool colour = sheet->style.colour;
    put_text(out, colour ? "\033[1m" : "");
    put_printable(out, span_of(sheet->table->title));
    put_text(out, colour ? "\033[0m (" : " (");
    put_printable(out, span_of(event->name));
    size_t shown = table_counted_rows(sheet->table, sheet->begin);
    if (event->rows > shown) {
        put_format(out, ", top %zu of ", shown);
        put_grouped(out, event->rows);
    }
    put_text(out, colour ? ")\n\033[36m" : ")\n");
    hand_over(sheet, output, LINE_HEADING, sheet->begin);
    vec_each (column, &sheet->columns)
        put_aligned(sheet, out, column, printable_title(sheet, column->spec), column->width);
    end_line(out, colour ? "\033[0m" : "");
    hand_over(sheet, output, LINE_TITLES, sheet->begin);
}

/* With no keys, each event has one row, and its only news is its count. */
bool only_counts_events(const struct table *table)
{
    vec_each (column, &table->columns)
        if (column->spec.flags & COLUMN_KEY)
            return false;
    return table->observations != NO_COLUMN && table->rows.count > 1 && table->events.count > 1;
}

u32 busiest_event_of(const struct table *table)
{
    u32 best = table->rows.items[0];
    vec_each (event, &table->rows)
        if (table->events.items[*event].observations > table->events.items[best].observations)
            best = *event;
    return best;
}

/* One table with a row for each event, the commonest first. */
static struct table *list_events(const struct table *table, size_t top)
{
    const struct column_spec *count = &table->columns.items[table->observations].spec;
    struct table *list = table_new(table->view, table->title);
    list->weight = list->observations = table_add_column(list, *count);
    size_t name =
        table_add_column(list, (struct column_spec){"event", "Event", COLUMN_TEXT, COLUMN_KEY});
    size_t origin = table_add_column(list, (struct column_spec){"origin", NULL, COLUMN_ID});
    list->share = NO_COLUMN;
    notes_merge(&list->notes, &table->notes);
    u32 all = table_add_event(list, "all events");
    for (size_t i = 0; i < table->rows.count; i++) {
        size_t row = table_add_row(list, all);
        table_set(list, row, list->weight, table_get(table, i, table->observations));
        table_set_text(list, row, name, table->events.items[table->rows.items[i]].name);
        table_set(list, row, origin, i);
    }
    table_total(list);
    table_sort(list, NULL, 0, top);
    return list;
}

/* Sorting keeps an event's rows in their range, and changes no width unless it drops some. */
static void take_rows(struct text_sheet *sheet, size_t begin, size_t end)
{
    if (begin == sheet->begin && end == sheet->end)
        return;
    sheet->begin = begin;
    sheet->end = end;
    measure_columns(sheet);
}

static void put_events(struct text_sheet *sheet, u32 only, const struct text_style *style,
                       struct output *output)
{
    const struct table *table = sheet->table;
    struct buffer *out = &output->buffer;
    sheet->style = *style;
    bool first = true;
    for (size_t begin = 0, end = 0; begin < table->rows.count; begin = end) {
        u32 event = table->rows.items[begin];
        while (end < table->rows.count && table->rows.items[end] == event)
            end++;
        if (only != ALL_EVENTS && event != only)
            continue;
        put_text(out, first ? "" : "\n");
        first = false;
        take_rows(sheet, begin, end);
        fit_columns(sheet);
        put_heading(sheet, output, &table->events.items[event]);
        for (size_t row = begin; row < end && output_pace(output); row++)
            put_row(sheet, output, row);
    }
    AUTO_BUFFER remarks = {0};
    if (put_remarks(&remarks, &table->notes))
        put_wrapped(out, buffer_span(&remarks), 0, 0, style->width);
    hand_over_lines(style->sink, output, (struct line_meaning){LINE_TEXT});
}

static struct text_sheet *sheet_for(const struct table *table, const struct table *origin)
{
    struct text_sheet *sheet = NEW(struct text_sheet);
    *sheet = (struct text_sheet){table, origin, .branches = tree_branches_of(table)};
    return sheet;
}

struct text_sheet *text_sheet_new(const struct table *table)
{
    vec_each (column, &table->columns)
        if (column->spec.title && (column->spec.flags & COLUMN_WRAPS))
            return NULL;
    return only_counts_events(table) ? NULL : sheet_for(table, table);
}

void text_sheet_free(struct text_sheet *sheet)
{
    if (!sheet)
        return;
    forget_texts(sheet);
    tree_branches_free(&sheet->branches);
    vec_free(&sheet->measured);
    vec_free(&sheet->columns);
    buffer_free(&sheet->raw);
    buffer_free(&sheet->cell);
    buffer_free(&sheet->fitted);
    free(sheet);
}

void text_sheet_outline(struct text_sheet *sheet, u32 event, const struct text_style *style,
                        struct output *output)
{
    sheet->is_outline = true;
    put_events(sheet, event, style, output);
}

void render_text(const struct table *table, u32 event, const struct text_style *style,
                 struct output *output)
{
    struct table *list = only_counts_events(table)
                             ? list_events(table, event == ALL_EVENTS ? 0 : SUMMARY_EVENTS)
                             : NULL;
    struct text_sheet *sheet = sheet_for(list ? list : table, table);
    put_events(sheet, list ? ALL_EVENTS : event, style, output);
    text_sheet_free(sheet);
    table_free(list);
}
