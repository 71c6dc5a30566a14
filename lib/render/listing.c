#include "base/escape.h"
#include "base/text.h"
#include "render/listing_sheet.h"
#include "render/shorten.h"

/*
 * An instruction is warm if it has this percentage of an event's samples, or ran this percentage as
 * often as the busiest. Its neighbours are shown too, and a short cold stretch is not worth a fold.
 */
#define WARM_SAMPLES 0.5
#define WARM_EXECUTIONS 1.0
enum {
    NEIGHBOURS = 3,
    SHORTEST_FOLD = 5
};

struct printer {
    struct listing_sheet sheet;
    bool *is_warm; /* by instruction */
    size_t margin_width, offset_width;
    /* What was last said of the source. */
    const char *line, *inline_path;
};

static void put_event(struct listing_sheet *sheet, size_t first_row, size_t number)
{
    const struct table *table = sheet->table;
    size_t samples_column = table_find_column(table, "samples"),
           share_column = table_find_column(table, "total_share");
    u64 samples = 0;
    double share = 0;
    for (size_t row = first_row; row < first_row + sheet->count; row++) {
        samples += table_get(table, row, samples_column);
        share += table_get_real(table, row, share_column);
    }
    if (sheet->event_count > 1)
        put_format(&sheet->line, "Share %zu: ", number);
    put_printable(&sheet->line, span_of(table->events.items[table->rows.items[first_row]].name));
    put_text(&sheet->line, ": ");
    put_quantity(&sheet->line, samples, "sample", "samples");
    put_format(&sheet->line, " here, %.2f%% of the event", share);
    end_listing_line(sheet, LINE_TEXT);
}

static void put_opening(struct listing_sheet *sheet)
{
    const struct table *table = sheet->table;
    size_t others = 0;
    u64 executions = 0;
    bool has_flow = true; /* hardware that samples instructions counts only the branches */
    for (size_t i = 0; i < sheet->count; i++) {
        others += i && sheet_text(sheet, i, "function_label") !=
                           sheet_text(sheet, i - 1, "function_label");
        executions += sheet_number(sheet, i, "executions");
        has_flow &= sheet_has(sheet, i, "executions");
    }
    put_printable(&sheet->line, span_of(sheet_text(sheet, 0, "function_label")));
    if (others)
        put_format(&sheet->line, ", and %zu more", others);
    end_listing_line(sheet, LINE_HEADING);
    for (size_t i = 0; i < sheet->event_count; i++)
        put_event(sheet, sheet->first_rows[i], i + 1);
    if (sheet->event_count == MOST_EVENTS && table->rows.count / sheet->count > MOST_EVENTS) {
        put_text(&sheet->line, "For other events, use --event.");
        end_listing_line(sheet, LINE_TEXT);
    }
    if (!executions || !has_flow)
        return;
    put_printable(&sheet->line,
                  span_of(table->events.items[table->rows.items[sheet->flow_row]].name));
    put_text(&sheet->line, ": ");
    put_quantity(&sheet->line, executions, "instruction", "instructions");
    put_text(&sheet->line, " seen to run here");
    end_listing_line(sheet, LINE_TEXT);
}

static void put_offset(struct listing_sheet *sheet, size_t instruction)
{
    if (sheet_has(sheet, instruction, "symbol"))
        put_char(&sheet->line, '+');
    put_address(&sheet->line,
                sheet_number(sheet, instruction,
                             sheet_has(sheet, instruction, "symbol") ? "symbol_offset" : "offset"));
}

static void measure(struct printer *printer)
{
    struct listing_sheet *sheet = &printer->sheet;
    double busiest = 0;
    for (size_t i = 0; i < sheet->count; i++) {
        const char *margin = sheet_text(sheet, i, "loop_margin");
        printer->margin_width = MAX(printer->margin_width, margin ? strlen(margin) : 0);
        put_offset(sheet, i);
        printer->offset_width = MAX(printer->offset_width, sheet->line.size);
        sheet->line.size = 0;
        busiest = MAX(busiest, sheet->executed[i]);
    }
    bool any_is_warm = false;
    for (size_t i = 0; i < sheet->count; i++) {
        printer->is_warm[i] |= busiest > 0 && 100 * sheet->executed[i] >= WARM_EXECUTIONS * busiest;
        if (sheet->sampled[i] >= WARM_SAMPLES)
            for (size_t near = i - MIN(i, NEIGHBOURS);
                 near <= i + NEIGHBOURS && near < sheet->count; near++)
                printer->is_warm[near] = true;
        any_is_warm |= printer->is_warm[i];
    }
    if (!any_is_warm || !sheet->style->folds)
        memset(printer->is_warm, true, sheet->count);
}

/* On the instruction's own line, or on one above it. */
static void put_margin(struct printer *printer, size_t instruction, bool is_above)
{
    struct listing_sheet *sheet = &printer->sheet;
    const char *margin = sheet_text(sheet, instruction, "loop_margin");
    for (size_t i = 0; i < printer->margin_width; i++) {
        int letter = margin && *margin ? *margin++ : ' ';
        put_text(&sheet->line, letter == 'f'                ? (is_above ? " " : "┌")
                               : letter == 'l' && !is_above ? "└"
                               : letter != ' '              ? "│"
                                                            : " ");
    }
    put_text(&sheet->line, printer->margin_width ? " " : "");
}

static struct buffer *start_line_above(struct printer *printer, size_t instruction)
{
    put_no_figures(&printer->sheet, false);
    put_margin(printer, instruction, true);
    return &printer->sheet.line;
}

static void put_source_above(struct printer *printer, size_t instruction)
{
    struct listing_sheet *sheet = &printer->sheet;
    const char *path = sheet_text(sheet, instruction, "inline_label"),
               *line = sheet_text(sheet, instruction, "line"),
               *source = sheet_text(sheet, instruction, "source");
    if (line == printer->line && path == printer->inline_path)
        return;
    printer->line = line;
    printer->inline_path = path;
    if (!line && !path)
        return;
    struct buffer *out = start_line_above(printer, instruction);
    put_printable(out, span_of(line ? line : ""));
    if (source) {
        put_spaces(out, 2);
        put_source(sheet, span_trim(span_of(source)));
    }
    if (path) {
        put_text(out, "  [inlined: ");
        put_printable(out, span_of(path));
        put_char(out, ']');
    }
    end_code_line(sheet, LINE_SOURCE, instruction, 0);
}

static void put_loop_header(struct listing_sheet *sheet, size_t instruction)
{
    put_text(&sheet->line, "  ; loop");
    if (sheet_has(sheet, instruction, "trip_count")) {
        put_text(&sheet->line, ", ");
        put_cell_for_people(&sheet->line, sheet->table, sheet->flow_row + instruction,
                            table_find_column(sheet->table, "trip_count"));
        put_text(&sheet->line, " trips");
    } else if (sheet_has(sheet, instruction, "entries")) {
        put_text(&sheet->line, ", too few exits seen for a trip count");
    }
}

/* Within the function, a target is just the offset that its line has. */
static void put_operation(struct listing_sheet *sheet, size_t instruction)
{
    const char *text = sheet_text(sheet, instruction, "instruction"),
               *target = sheet_text(sheet, instruction, "target"),
               *own = sheet_text(sheet, instruction, "symbol");
    if (!target) {
        put_printable(&sheet->line, span_of(text));
        return;
    }
    put_bytes(&sheet->line, text, (size_t)(strrchr(text, ' ') + 1 - text));
    bool is_own = own && span_starts_with(span_of(target), own) && target[strlen(own)] == '+';
    put_printable(&sheet->line, span_of(target + (is_own ? strlen(own) : 0)));
}

static void put_instruction_line(struct printer *printer, size_t instruction)
{
    struct listing_sheet *sheet = &printer->sheet;
    if (sheet->style->content != SHOW_INSTRUCTIONS)
        put_source_above(printer, instruction);
    put_figures(sheet, &instruction, 1, false);
    put_margin(printer, instruction, false);
    put_spaces(&sheet->line, 2);
    size_t start = sheet->line.size;
    put_offset(sheet, instruction);
    align_left(&sheet->line, start, printer->offset_width + 2);
    put_operation(sheet, instruction);
    if (sheet_has(sheet, instruction, "loop_header"))
        put_loop_header(sheet, instruction);
    if (sheet_has(sheet, instruction, "top_targets")) {
        put_text(&sheet->line, "  ; to ");
        put_printable(&sheet->line, span_of(sheet_text(sheet, instruction, "top_targets")));
    }
    end_code_line(sheet, LINE_ROW, instruction, sheet_heat(sheet, instruction));
}

static void put_fold(struct printer *printer, size_t first, size_t end)
{
    struct listing_sheet *sheet = &printer->sheet;
    double heat = 0;
    for (size_t i = first; i < end; i++)
        heat += sheet_heat(sheet, i);
    put_format(start_line_above(printer, first), "  ... %zu cold instructions", end - first);
    if (heat >= 0.005)
        put_format(&sheet->line, ", with %.2f%%", heat);
    end_code_line(sheet, LINE_FOLD, first, 0);
    printer->line = printer->inline_path = NULL;
}

static void put_function(struct printer *printer, size_t first, size_t end)
{
    struct listing_sheet *sheet = &printer->sheet;
    end_listing_line(sheet, LINE_TEXT);
    put_figure_titles(sheet, false);
    put_printable(&sheet->line, span_of(sheet_text(sheet, first, "function_label")));
    put_text(&sheet->line, ", from ");
    put_address(&sheet->line, sheet_number(sheet, first, "address"));
    end_listing_line(sheet, LINE_TITLES);
    printer->line = printer->inline_path = NULL;
    for (size_t i = first; i < end;) {
        size_t warm = i;
        while (warm < end && !printer->is_warm[warm])
            warm++;
        if (warm - i >= SHORTEST_FOLD) {
            put_fold(printer, i, warm);
            i = warm;
        } else {
            put_instruction_line(printer, i++);
        }
    }
}

static void put_functions(struct printer *printer)
{
    const struct listing_sheet *sheet = &printer->sheet;
    AUTO_FREE bool *is_warm = xcalloc(sheet->count, sizeof *is_warm);
    printer->is_warm = is_warm;
    measure(printer);
    for (size_t first = 0, end = 0; first < sheet->count; first = end) {
        while (end < sheet->count && sheet_text(sheet, end, "function_label") ==
                                         sheet_text(sheet, first, "function_label"))
            end++;
        put_function(printer, first, end);
    }
    printer->is_warm = NULL;
}

void render_listing(const struct table *table, const struct listing_style *style,
                    struct output *output)
{
    struct printer printer = {{table, style, output}};
    sheet_open(&printer.sheet);
    put_opening(&printer.sheet);
    /* They say how far to trust the listing, and a listing is too long to be read from its end. */
    AUTO_BUFFER remarks = {0};
    if (put_remarks(&remarks, &table->notes)) {
        put_char(&output->buffer, '\n');
        put_wrapped(&output->buffer, buffer_span(&remarks), 0, 0, style->text.width);
        hand_over_lines(style->text.sink, output, (struct line_meaning){LINE_TEXT});
    }
    put_hottest_lines(&printer.sheet);
    if (style->content != SHOW_SOURCE || !put_source_only(&printer.sheet))
        put_functions(&printer);
    sheet_close(&printer.sheet);
}
