#include "render/listing_sheet.h"

#include "base/escape.h"

enum {
    GAP = 2,
    TAB = 4,
    ROOM_FOR_CODE = 40
};

static size_t column_of(const struct listing_sheet *sheet, const char *name)
{
    return table_find_column(sheet->table, name);
}

const char *sheet_text(const struct listing_sheet *sheet, size_t instruction, const char *column)
{
    return table_get_text(sheet->table, sheet->flow_row + instruction, column_of(sheet, column));
}

bool sheet_has(const struct listing_sheet *sheet, size_t instruction, const char *column)
{
    return table_has(sheet->table, sheet->flow_row + instruction, column_of(sheet, column));
}

u64 sheet_number(const struct listing_sheet *sheet, size_t instruction, const char *column)
{
    return table_get(sheet->table, sheet->flow_row + instruction, column_of(sheet, column));
}

static u64 event_sum(const struct listing_sheet *sheet, size_t first_row, const char *name)
{
    u64 sum = 0;
    for (size_t i = 0, column = column_of(sheet, name); i < sheet->count; i++)
        sum = add_saturating(sum, table_get(sheet->table, first_row + i, column));
    return sum;
}

/* The first row of the event that has the most of it; SIZE_MAX if none has any. */
static size_t busiest_by(const struct listing_sheet *sheet, const char *name, bool only_unlisted)
{
    size_t best = SIZE_MAX;
    u64 most = 0;
    for (size_t row = 0; row < sheet->table->rows.count; row += sheet->count) {
        u64 sum = event_sum(sheet, row, name);
        for (size_t i = 0; only_unlisted && i < sheet->event_count; i++)
            sum = sheet->first_rows[i] == row ? 0 : sum;
        best = sum > most ? row : best;
        most = MAX(most, sum);
    }
    return best;
}

/* Zeros would bury the figures that matter, and so would the certain outcome of a jump or a call.
 */
static bool is_worth_showing(const struct listing_sheet *sheet, const struct figure *figure,
                             size_t row)
{
    const struct table *table = sheet->table;
    if (!table_has(table, row, figure->column))
        return false;
    if (strcmp(table->columns.items[figure->column].spec.name, "taken_rate") != 0)
        return table_get(table, row, figure->column);
    const char *type = table_get_text(table, row, column_of(sheet, "type"));
    return type && !strncmp(type, "cond", 4);
}

static void add_figure(struct listing_sheet *sheet, const char *title, const char *name,
                       size_t first_row, enum summing summing)
{
    struct figure figure = {title, column_of(sheet, name), first_row, summing};
    AUTO_BUFFER cell = {0};
    for (size_t i = 0; first_row != SIZE_MAX && i < sheet->count; i++, cell.size = 0) {
        if (is_worth_showing(sheet, &figure, first_row + i))
            put_cell_for_people(&cell, sheet->table, first_row + i, figure.column);
        figure.width = MAX(figure.width, cell.size);
    }
    if (!figure.width)
        return;
    bool is_share = sheet->table->columns.items[figure.column].spec.type == COLUMN_PERCENT;
    figure.width = MAX(MAX(figure.width, strlen(title)), is_share ? strlen("100.00%") : 0);
    sheet->figures[sheet->figure_count++] = figure;
}

static void choose_figures(struct listing_sheet *sheet)
{
    static const char *const numbered[MOST_EVENTS] = {"Share 1", "Share 2", "Share 3", "Share 4"};
    for (size_t i = 0; i < sheet->event_count; i++)
        add_figure(sheet, sheet->event_count > 1 ? numbered[i] : "Share", "share",
                   sheet->first_rows[i], SUM_ADDS);
    size_t row = sheet->flow_row;
    add_figure(sheet, "Executed", "executions", row, SUM_HIGHEST);
    add_figure(sheet, "Taken", "taken_rate", row, SUM_NONE);
    add_figure(sheet, "Missed", "miss_rate", row, SUM_NONE);
    add_figure(sheet, "Cycles", "mean_cycles", row, SUM_NONE);
    add_figure(sheet, "IPC", "ipc", row, SUM_NONE);
    add_figure(sheet, "Latency", "mean_latency", busiest_by(sheet, "latency_samples", false),
               SUM_NONE);
    add_figure(sheet, "L1 miss", "l1_miss_rate", busiest_by(sheet, "l1_misses", false), SUM_NONE);
    add_figure(sheet, "TLB walk", "tlb_walk_rate", busiest_by(sheet, "tlb_walks", false), SUM_NONE);
}

static void drop_figures(struct listing_sheet *sheet)
{
    static const char *const lesser[] = {"IPC", "Cycles", "TLB walk"};
    size_t width = ROOM_FOR_CODE;
    for (size_t i = 0; i < sheet->figure_count; i++)
        width += sheet->figures[i].width + GAP;
    for (size_t next = 0; next < ARRAY_SIZE(lesser) && width > sheet->style->text.width; next++) {
        size_t kept = 0;
        for (size_t i = 0; i < sheet->figure_count; i++) {
            if (strcmp(sheet->figures[i].title, lesser[next]) != 0)
                sheet->figures[kept++] = sheet->figures[i];
            else
                width -= sheet->figures[i].width + GAP;
        }
        sheet->figure_count = kept;
    }
}

void sheet_open(struct listing_sheet *sheet)
{
    const struct table *table = sheet->table;
    while (sheet->count < table->rows.count &&
           table->rows.items[sheet->count] == *table->rows.items)
        sheet->count++;
    for (size_t row; sheet->event_count < MOST_EVENTS &&
                     (row = busiest_by(sheet, "samples", true)) != SIZE_MAX;)
        sheet->first_rows[sheet->event_count++] = row;
    size_t flow_row = busiest_by(sheet, "executions", false);
    sheet->flow_row = flow_row != SIZE_MAX ? flow_row : sheet->first_rows[0];
    choose_figures(sheet);
    if (sheet->style->drops_figures)
        drop_figures(sheet);

    sheet->sampled = xcalloc(sheet->count, sizeof *sheet->sampled);
    sheet->executed = xcalloc(sheet->count, sizeof *sheet->executed);
    u64 executions = event_sum(sheet, sheet->flow_row, "executions");
    size_t share = column_of(sheet, "share");
    for (size_t i = 0; i < sheet->count; i++) {
        for (size_t event = 0; event < sheet->event_count; event++)
            sheet->sampled[i] =
                MAX(sheet->sampled[i], table_get_real(table, sheet->first_rows[event] + i, share));
        if (executions)
            sheet->executed[i] =
                100 * (double)sheet_number(sheet, i, "executions") / (double)executions;
    }
}

void sheet_close(struct listing_sheet *sheet)
{
    free(sheet->sampled);
    free(sheet->executed);
    buffer_free(&sheet->line);
}

double sheet_heat(const struct listing_sheet *sheet, size_t instruction)
{
    return (sheet->event_count ? sheet->sampled : sheet->executed)[instruction];
}

static void put_sum(struct listing_sheet *sheet, const struct figure *figure,
                    const size_t *instructions, size_t count)
{
    const struct table *table = sheet->table;
    double sum = 0;
    size_t highest = figure->first_row + instructions[0];
    for (size_t i = 0; i < count; i++) {
        size_t row = figure->first_row + instructions[i];
        sum += figure->summing == SUM_ADDS ? table_get_real(table, row, figure->column) : 0;
        if (table_get(table, row, figure->column) > table_get(table, highest, figure->column))
            highest = row;
    }
    if (count > 1 && sum > 0)
        put_format(&sheet->line, "%.2f%%", sum);
    else if (is_worth_showing(sheet, figure, highest))
        put_cell_for_people(&sheet->line, table, highest, figure->column);
}

/* The titles, unless `instructions` is given. */
static void put_cells(struct listing_sheet *sheet, const size_t *instructions, size_t count,
                      bool of_lines)
{
    for (size_t i = 0; i < sheet->figure_count; i++) {
        const struct figure *figure = &sheet->figures[i];
        if (of_lines && figure->summing == SUM_NONE)
            continue;
        size_t start = sheet->line.size;
        if (!instructions)
            put_text(&sheet->line, figure->title);
        else if (count)
            put_sum(sheet, figure, instructions, count);
        align_right(&sheet->line, start, figure->width);
        put_spaces(&sheet->line, GAP);
    }
}

void put_figure_titles(struct listing_sheet *sheet, bool of_lines)
{
    put_cells(sheet, NULL, 0, of_lines);
}

void put_no_figures(struct listing_sheet *sheet, bool of_lines)
{
    put_cells(sheet, &(size_t){0}, 0, of_lines);
}

void put_figures(struct listing_sheet *sheet, const size_t *instructions, size_t count,
                 bool of_lines)
{
    put_cells(sheet, instructions, count, of_lines);
}

void put_source(struct listing_sheet *sheet, struct span text)
{
    size_t start = sheet->line.size;
    while (text.size) {
        const u8 *tab = memchr(text.data, '\t', text.size);
        size_t size = tab ? (size_t)(tab - text.data) : text.size;
        put_printable(&sheet->line, (struct span){text.data, size});
        if (!tab)
            return;
        put_spaces(&sheet->line, TAB - (sheet->line.size - start) % TAB);
        text = (struct span){tab + 1, text.size - size - 1};
    }
}

static const char *colour_of(struct line_meaning meaning)
{
    switch (meaning.role) {
    case LINE_HEADING:
        return "\033[1m";
    case LINE_TITLES:
        return "\033[36m";
    case LINE_SOURCE:
        return "\033[34m";
    case LINE_FOLD:
    case LINE_FILLER:
        return "\033[2m";
    default:
        return meaning.heat >= HEAT_HIGH       ? "\033[1;31m"
               : meaning.heat >= HEAT_MODERATE ? "\033[33m"
                                               : "";
    }
}

static void end_line(struct listing_sheet *sheet, struct line_meaning meaning)
{
    const char *colour = colour_of(meaning);
    const struct text_style *style = &sheet->style->text;
    struct buffer *out = &sheet->output->buffer;
    struct span line = buffer_span(&sheet->line);
    while (line.size && line.data[line.size - 1] == ' ')
        line.size--;
    bool is_cut = !style->sink && style->width > 2 && text_width(line) > style->width;
    bool is_coloured = style->colour && *colour && line.size;
    put_text(out, is_coloured ? colour : "");
    put_bytes(out, line.data, is_cut ? text_prefix_size(line, style->width - 2) : line.size);
    put_text(out, is_cut ? ".." : "");
    put_text(out, is_coloured ? "\033[0m\n" : "\n");
    sheet->line.size = 0;
    hand_over_lines(style->sink, sheet->output, meaning);
    output_pace(sheet->output);
}

void end_listing_line(struct listing_sheet *sheet, enum line_role role)
{
    end_line(sheet, (struct line_meaning){role});
}

void end_code_line(struct listing_sheet *sheet, enum line_role role, size_t instruction,
                   double heat)
{
    end_line(sheet, (struct line_meaning){role, sheet->table, sheet->flow_row + instruction, heat});
}
