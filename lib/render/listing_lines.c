/* A listing's figures by source line. */
#include "base/escape.h"
#include "base/text.h"
#include "render/listing_sheet.h"

/* A gap of up to so many lines without code is shown too. */
enum {
    LONGEST_GAP = 8
};

struct line {
    const char *path, *label;
    unsigned number;
    size_t first, count; /* among the sorted instructions */
    double heat;
    size_t hottest; /* instruction */
};

struct lines {
    VEC(struct line) list; /* by path and number */
    size_t *instructions;
};

static int by_place(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    return a->path != b->path       ? strcmp(a->path, b->path)
           : a->number != b->number ? COMPARE(a->number, b->number)
                                    : COMPARE(a->first, b->first);
}

static int by_heat(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    return a->heat != b->heat ? COMPARE(b->heat, a->heat) : by_place(a, b);
}

static struct lines lines_of(const struct listing_sheet *sheet)
{
    struct lines lines = {.instructions = xcalloc(sheet->count, sizeof(size_t))};
    for (size_t i = 0; i < sheet->count; i++) {
        const char *label = sheet_text(sheet, i, "line");
        if (label)
            vec_push(&lines.list,
                     (struct line){sheet_text(sheet, i, "source_file"), label,
                                   (unsigned)strtoul(strrchr(label, ':') + 1, NULL, 10), i});
    }
    vec_sort(&lines.list, by_place);
    size_t kept = 0;
    for (size_t i = 0; i < lines.list.count; i++) {
        struct line next = lines.list.items[i], *last = &lines.list.items[kept ? kept - 1 : 0];
        lines.instructions[i] = next.first;
        if (!kept || last->path != next.path || last->number != next.number)
            *(last = &lines.list.items[kept++]) =
                (struct line){next.path, next.label, next.number, i, .hottest = next.first};
        last->count++;
        last->heat += sheet_heat(sheet, next.first);
        if (sheet_heat(sheet, next.first) > sheet_heat(sheet, last->hottest))
            last->hottest = next.first;
    }
    lines.list.count = kept;
    return lines;
}

static void lines_free(struct lines *lines)
{
    vec_free(&lines->list);
    free(lines->instructions);
}

static struct span text_of(const struct listing_sheet *sheet, const char *path, unsigned number)
{
    struct span text = {0};
    sheet->style->source_line(sheet->style->context, path, number, &text);
    return text;
}

void put_hottest_lines(struct listing_sheet *sheet)
{
    CLEANUP(lines_free) struct lines lines = lines_of(sheet);
    vec_sort(&lines.list, by_heat);
    size_t count = 0, width = 0;
    for (;
         count < MIN(lines.list.count, sheet->style->hot_lines) && lines.list.items[count].heat > 0;
         count++)
        width = MAX(width, strlen(lines.list.items[count].label));
    if (!count)
        return;
    end_listing_line(sheet, LINE_TEXT);
    put_figure_titles(sheet, true);
    put_text(&sheet->line, "Hottest lines");
    end_listing_line(sheet, LINE_TITLES);
    for (const struct line *line = lines.list.items; count--; line++) {
        put_figures(sheet, lines.instructions + line->first, line->count, true);
        size_t start = sheet->line.size;
        put_printable(&sheet->line, span_of(line->label));
        align_left(&sheet->line, start, width);
        put_spaces(&sheet->line, 2);
        put_source(sheet, span_trim(text_of(sheet, line->path, line->number)));
        end_code_line(sheet, LINE_HOTTEST, line->hottest, line->heat);
    }
}

static void put_numbered(struct listing_sheet *sheet, const char *path, unsigned number)
{
    put_format(&sheet->line, "%5u  ", number);
    put_source(sheet, text_of(sheet, path, number));
}

static void put_gap(struct listing_sheet *sheet, const struct line *before,
                    const struct line *after)
{
    struct span text;
    if (after->number - before->number > LONGEST_GAP + 1) {
        put_no_figures(sheet, true);
        put_text(&sheet->line, "  ...");
        end_listing_line(sheet, LINE_FILLER);
        return;
    }
    for (unsigned number = before->number + 1;
         number < after->number &&
         sheet->style->source_line(sheet->style->context, after->path, number, &text);
         number++) {
        put_no_figures(sheet, true);
        put_numbered(sheet, after->path, number);
        end_listing_line(sheet, LINE_FILLER);
    }
}

bool put_source_only(struct listing_sheet *sheet)
{
    CLEANUP(lines_free) struct lines lines = lines_of(sheet);
    vec_each (line, &lines.list) {
        if (line > lines.list.items && line[-1].path == line->path) {
            put_gap(sheet, line - 1, line);
        } else {
            end_listing_line(sheet, LINE_TEXT);
            put_figure_titles(sheet, true);
            put_printable(&sheet->line, span_of(line->path));
            end_listing_line(sheet, LINE_TITLES);
        }
        put_figures(sheet, lines.instructions + line->first, line->count, true);
        put_numbered(sheet, line->path, line->number);
        end_code_line(sheet, LINE_SUM, line->hottest, line->heat);
    }
    return lines.list.count;
}
