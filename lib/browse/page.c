#include "browse/page.h"

#include "base/escape.h"
#include "query/query.h"
#include "render/shorten.h"

/* Few enough that a function's calls start on its first screen. */
#define CALLER_ROWS "12"

static const struct view *view_called(const char *name)
{
    return find_view(name, &(struct error){0});
}

bool has_calls(const struct totals *totals)
{
    return view_suits(view_called("callers"), totals) || view_suits(view_called("calls"), totals);
}

static struct question about_subject(const struct page_spec *spec, const struct view *view,
                                     const char *top)
{
    struct question question = question_for_view(&spec->question, view);
    question_set(&question, "symbol", spec->subject.symbol);
    question_set(&question, "dso", spec->subject.dso);
    question_set(&question, "inline", NULL);
    question_set(&question, "top", top);
    return question;
}

/* An inlined function makes no calls of its own, but the call tree has what ran under it. */
static size_t function_questions(const struct page_spec *spec, const struct totals *totals,
                                 struct question *questions)
{
    size_t count = 0;
    bool has_stacks = view_suits(view_called("callers"), totals);
    if (has_stacks)
        questions[count++] = about_subject(spec, view_called("callers"), CALLER_ROWS);
    if (has_stacks && (spec->subject.function.kind == FUNCTION_INLINED ||
                       !view_suits(view_called("calls"), totals))) {
        struct question *tree = &questions[count++];
        *tree = about_subject(spec, view_called("tree"), PAGE_ROWS);
        question_set(tree, "symbol", NULL);
        question_set(tree, "dso", NULL);
        question_set(tree, "under", spec->subject.symbol);
    } else {
        questions[count++] = about_subject(spec, view_called("calls"), PAGE_ROWS);
    }
    return count;
}

size_t page_questions(const struct page_spec *spec, const struct totals *totals, const char *syntax,
                      struct question questions[static MOST_PARTS])
{
    if (spec->kind == PAGE_FUNCTION)
        return function_questions(spec, totals, questions);
    *questions =
        spec->kind == PAGE_CODE ? about_subject(spec, &annotate_view, NULL) : spec->question;
    if (spec->kind == PAGE_CODE) {
        question_set(questions, "syntax", syntax);
        /* Or a real function of that name would be taken in its place. */
        if (spec->subject.function.kind == FUNCTION_INLINED)
            question_set(questions, "inline", "");
    }
    /* A table has every event's rows, so there the choice takes no scan. */
    if (spec->event && spec->kind != PAGE_TABLE)
        question_set(questions, "event", spec->event);
    if (spec->order)
        question_set(questions, "sort", spec->order);
    return 1;
}

u32 page_event(const struct page *page, size_t part)
{
    const struct table *table = page->parts[part].answer->table;
    if (!table || page->spec.kind == PAGE_CODE || !table->rows.count || only_counts_events(table))
        return ALL_EVENTS;
    for (u32 event = 0; page->spec.event && event < table->events.count; event++)
        if (table->events.items[event].rows &&
            !strcmp(table->events.items[event].name, page->spec.event))
            return event;
    return busiest_event_of(table);
}

struct question page_command(const struct page *page, size_t part)
{
    static const char *const contents[] = {NULL, "source", "instructions"};
    struct question question = page->parts[part].answer->question;
    const struct table *table = page->parts[part].answer->table;
    u32 event = page_event(page, part);
    if (event != ALL_EVENTS && *table->rows.items != *vec_last(&table->rows))
        question_set(&question, "event", table->events.items[event].name);
    if (page->spec.kind == PAGE_CODE) {
        question_set(&question, "show", contents[page->code_style.content]);
        question_set(&question, "all", page->code_style.folds ? NULL : "");
    }
    return question;
}

struct composer {
    struct line_sink sink;
    struct page *page;
    unsigned part;
    u64 hidden_depth; /* rows that are this deep or deeper lie under a collapsed one */
};

static void take_lines(struct line_sink *sink, struct span text, struct line_meaning meaning)
{
    struct composer *composer = CONTAINER_OF(sink, struct composer, sink);
    const bool *is_collapsed = composer->page->parts[composer->part].is_collapsed;
    struct pane_line model = {.meaning = meaning, .part = composer->part};
    if (is_collapsed && meaning.role == LINE_ROW) {
        u64 depth = table_get(meaning.table, meaning.row, meaning.table->depth);
        if (depth >= composer->hidden_depth)
            return;
        model.is_collapsed = is_collapsed[meaning.row];
        composer->hidden_depth = model.is_collapsed ? depth + 1 : UINT64_MAX;
    }
    if (text.size)
        pane_add(&composer->page->pane, text, model);
    else
        pane_add_unwritten(&composer->page->pane, model);
}

static void write_row(struct pane *pane, const struct pane_line *line, struct buffer *out)
{
    const struct page *page = CONTAINER_OF(pane, struct page, pane);
    text_sheet_put_row(page->parts[line->part].sheet, out, line->meaning.row);
}

static bool source_line(const void *sources, const char *path, unsigned number, struct span *text)
{
    return source_files_line(sources, path, number, text);
}

static void print_part(struct page *page, size_t part, const struct answerer *answerer,
                       struct text_style style, struct output *output)
{
    const struct query_answer *answer = page->parts[part].answer;
    if (page->spec.kind == PAGE_CODE) {
        render_listing(answer->table,
                       &(struct listing_style){style, page->code_style.content,
                                               page->code_style.folds, HOT_LINES, source_line,
                                               &answer->sources, !page->is_uncut},
                       output);
        return;
    }
    style.width = page->is_uncut ? 0 : style.width;
    struct text_sheet **sheet = &page->parts[part].sheet;
    if (answer->table && !*sheet)
        *sheet = text_sheet_new(answer->table);
    if (*sheet)
        text_sheet_outline(*sheet, page_event(page, part), &style, output);
    else if (answer->table)
        render_text(answer->table, page_event(page, part), &style, output);
    else
        answerer->print_summary(answer, &style, output);
    if (answer->why_empty) {
        AUTO_FREE char *text =
            xasprintf("%s: %s.", answer->table ? answer->table->title : "No tables",
                      page->spec.kind == PAGE_FUNCTION ? "none were seen" : answer->why_empty);
        put_wrapped(&output->buffer, span_of(text), 0, 2, page->width);
    }
}

void page_lay_out(struct page *page, const struct answerer *answerer)
{
    struct composer composer = {{take_lines}, page};
    struct output output = {-1};
    pane_clear(&page->pane);
    page->pane.write = write_row;
    if (page->spec.kind == PAGE_FUNCTION) {
        const struct subject *subject = &page->spec.subject;
        AUTO_FREE char *file =
            xasprintf("%s%s", subject->dso ? " in " : "", subject->dso ? subject->dso : "");
        put_subject(&output.buffer, subject,
                    page->is_uncut ? SIZE_MAX : page->width - MIN(page->width, strlen(file)));
        put_printable(&output.buffer, span_of(file));
        hand_over_lines(&composer.sink, &output, (struct line_meaning){LINE_HEADING});
    }
    for (; composer.part < page->part_count; composer.part++) {
        composer.hidden_depth = UINT64_MAX;
        put_text(&output.buffer, page->pane.lines.count ? "\n" : "");
        print_part(page, composer.part, answerer,
                   (struct text_style){page->width, .sink = &composer.sink}, &output);
        hand_over_lines(&composer.sink, &output, (struct line_meaning){LINE_TEXT});
    }
    buffer_free(&output.buffer);
}

void page_drop_parts(struct page *page)
{
    for (size_t i = 0; i < page->part_count; i++) {
        text_sheet_free(page->parts[i].sheet);
        page->parts[i].answer->users--;
        free(page->parts[i].is_collapsed);
        page->parts[i] = (struct page_part){0};
    }
    page->part_count = 0;
}

void page_free(struct page *page)
{
    page_drop_parts(page);
    pane_free(&page->pane);
    vec_free(&page->jumps);
    free(page);
}
