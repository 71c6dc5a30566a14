/* Where Enter leads. One plan serves both the key and the hint that announces it. */
#include "aggregate/disassembly.h"
#include "base/escape.h"
#include "browse/browser.h"
#include "columns/places.h"
#include "query/query.h"

enum step_kind {
    GO_NOWHERE,
    GO_TO_VIEWS,
    GO_TO_TABLE,    /* `spec` */
    GO_TO_PICKED,   /* the page before, narrowed to the row */
    GO_TO_FUNCTION, /* these three take `spot`, and the filters of `spec` */
    GO_TO_CODE,
    GO_TO_TARGETS, /* of the indirect branch at the spot */
    GO_ALONG,      /* to the spot, within the listing if it is there */
};

struct plan {
    enum step_kind kind;
    struct page_spec spec;
    struct spot spot;
};

static bool is_on_row(const struct page *page)
{
    struct line_meaning meaning = pane_line(&page->pane).meaning;
    return meaning.table && meaning.role != LINE_HEADING;
}

struct spot spot_at_cursor(struct browser *browser)
{
    const struct page *page = current_page(browser);
    struct line_meaning meaning = pane_line(&page->pane).meaning;
    const struct subject *own = page->spec.subject.label ? &page->spec.subject : NULL;
    struct spot spot = {0};
    if (is_on_row(page) && page->spec.kind != PAGE_CODE)
        spot = spot_of_row(browser->answerer->symbols, &browser->texts, meaning.table, meaning.row,
                           own);
    if (own && (!spot.subject.label || same_function(spot.subject.function, own->function)))
        spot.subject = *own;
    return spot;
}

/* Whether a page would show it anyway, with no event chosen. */
static bool is_usual_event(const struct totals *whole, const struct table *table, u32 event)
{
    bool is_usual = event < whole->events.count && !is_wait_event(table->events.items[event].name);
    vec_each (other, &whole->events)
        is_usual = is_usual && other->samples <= whole->events.items[event].samples;
    return is_usual;
}

/* A page that is opened from a row shows that row's samples. */
static bool inherit_row(struct browser *browser, struct page_spec *spec)
{
    const struct page *page = current_page(browser);
    struct pane_line line = pane_line(&page->pane);
    if (!is_on_row(page) || page->spec.kind == PAGE_CODE)
        return false;
    const struct table *table = line.meaning.table;
    u32 event = table->rows.items[line.meaning.row];
    if (!is_usual_event(browser->whole, table, event) || only_counts_events(table))
        spec->event = keep_text(browser, table->events.items[event].name);
    return filter_by_row(&spec->question, &browser->texts, &page->parts[line.part].answer->question,
                         table, line.meaning.row) ||
           only_counts_events(table);
}

static struct plan plan_in_listing(struct browser *browser, struct plan plan)
{
    struct line_meaning meaning = pane_line(&current_page(browser)->pane).meaning;
    const struct table *table = meaning.table;
    if (!table)
        return plan;
    size_t row = meaning.row, first = table_find_column(table, "module"),
           target = table_find_column(table, "target_address");
    const char *type = table_get_text(table, row, table_find_column(table, "type"));
    struct place place;
    get_place(table, row, first, &place);
    if (meaning.role != LINE_ROW) {
        plan.kind = GO_ALONG;
    } else if (table_has(table, row, target)) {
        plan.kind = GO_ALONG;
        place = target_place(
            place, &(struct instruction){.address = table_get(table, row, first + PLACE_ADDRESS),
                                         .target = table_get(table, row, target)});
    } else if (table_has(table, row, table_find_column(table, "targets"))) {
        plan.kind = GO_TO_TARGETS;
    } else {
        bool returns = type && !strcmp(type, branch_type_name(BRANCH_RETURN));
        plan.kind = returns && has_calls(browser->whole) ? GO_TO_FUNCTION : GO_NOWHERE;
        return plan;
    }
    plan.spot = spot_at(browser->answerer->symbols, &browser->texts, place);
    return plan;
}

/* From a row of a thread, a file or the like, to the rows that it sums up. */
static struct plan plan_from_group(struct browser *browser, struct plan plan, bool has_filters)
{
    const struct page *page = current_page(browser);
    struct line_meaning meaning = pane_line(&page->pane).meaning;
    const char *file = file_of_row(&browser->texts, meaning.table, meaning.row);
    if (!has_filters && !file) {
        plan.kind = page->spec.kind != PAGE_TABLE && table_at_cursor(browser, &plan.spec)
                        ? GO_TO_TABLE
                        : GO_NOWHERE;
        return plan;
    }
    const struct view *view = find_view(meaning.table->view, &(struct error){0});
    if (!view->default_group && !question_get(&page->spec.question, "by"))
        view = find_view("functions", &(struct error){0});
    plan.kind = GO_TO_TABLE;
    plan.spec.kind = PAGE_TABLE;
    plan.spec.question.view = view;
    question_set(&plan.spec.question, "top", PAGE_ROWS);
    if (file)
        question_set(&plan.spec.question, "dso", file);
    return plan;
}

/* To the function at the cursor, with no kind yet. */
static struct plan start_plan(struct browser *browser, bool *has_filters)
{
    struct plan plan = {GO_NOWHERE, spec_of_view(browser, NULL), spot_at_cursor(browser)};
    *has_filters = inherit_row(browser, &plan.spec);
    return plan;
}

static struct plan make_plan(struct browser *browser)
{
    const struct page *page = current_page(browser);
    struct line_meaning meaning = pane_line(&page->pane).meaning;
    bool has_filters;
    struct plan plan = start_plan(browser, &has_filters);
    const struct spot *spot = &plan.spot;
    if (page->spec.kind == PAGE_CODE)
        return plan_in_listing(browser, plan);
    if (page->spec.is_picker) {
        plan.kind = is_on_row(page) ? GO_TO_PICKED : GO_NOWHERE;
    } else if (meaning.role == LINE_HEADING && meaning.table) {
        if (page->spec.kind != PAGE_TABLE && table_at_cursor(browser, &plan.spec))
            plan.kind = GO_TO_TABLE;
    } else if (spot->subject.label) {
        bool is_own = spot->subject.symbol == page->spec.subject.symbol &&
                      same_function(spot->subject.function, page->spec.subject.function);
        plan.kind = is_own || spot->has_place || spot->line || !has_calls(browser->whole)
                        ? GO_TO_CODE
                        : GO_TO_FUNCTION;
    } else if (meaning.table) {
        return plan_from_group(browser, plan, has_filters);
    } else if (page->spec.kind == PAGE_SUMMARY) {
        plan.kind = GO_TO_VIEWS;
    }
    return plan;
}

static void put_destination(struct browser *browser, struct buffer *out, const struct plan *plan)
{
    const struct spot *spot = &plan->spot;
    size_t room = body_width(browser) / 3;
    if (plan->kind == GO_TO_VIEWS) {
        put_text(out, "other views");
    } else if (plan->kind == GO_TO_TABLE) {
        put_format(out, "the %s view", plan->spec.question.view->name);
    } else if (plan->kind == GO_TO_PICKED) {
        put_text(out, "only the samples of this row");
    } else if (plan->kind == GO_TO_TARGETS) {
        put_text(out, "the targets of this branch");
    } else if (plan->kind == GO_TO_FUNCTION) {
        put_text(out, "callers and callees of ");
        put_subject(out, &spot->subject, room);
    } else {
        put_text(out, plan->kind == GO_ALONG ? "go to " : "the code of ");
        put_subject(out, &spot->subject, room);
        if (spot->has_place && spot->place.offset != spot->subject.function.offset)
            put_format(out, "+0x%" PRIx64, spot->place.offset - spot->subject.function.offset);
    }
}

static void add_if_it_fits(const struct browser *browser, struct buffer *out, const char *key)
{
    const char *gap = out->size ? "  " : "";
    if (text_width(buffer_span(out)) + strlen(gap) + strlen(key) <= body_width(browser) + GUTTER)
        put_format(out, "%s%s", gap, key);
}

void put_hint(struct browser *browser, struct buffer *out)
{
    struct plan plan = make_plan(browser);
    if (plan.kind != GO_NOWHERE) {
        put_text(out, "Enter: ");
        put_destination(browser, out, &plan);
    }
    if (current_page(browser)->spec.kind == PAGE_CODE) {
        add_if_it_fits(browser, out, "c: callers");
        add_if_it_fits(browser, out, "Tab: next hottest");
    } else if (plan.kind != GO_TO_VIEWS) {
        if (plan.kind == GO_TO_FUNCTION)
            add_if_it_fits(browser, out, "a: code");
        add_if_it_fits(browser, out, "v: views");
    }
    add_if_it_fits(browser, out, browser->pages.count > 1 ? "Escape: back" : "q: quit");
}

static bool open_function(struct browser *browser, struct plan plan)
{
    plan.spec.kind = PAGE_FUNCTION;
    plan.spec.subject = plan.spot.subject;
    return open_page(browser, &plan.spec);
}

/* The calls view has a row for each target, the commonest first. */
static void open_targets(struct browser *browser, const struct plan *plan)
{
    if (!open_function(browser, *plan))
        return;
    struct pane *pane = &current_page(browser)->pane;
    for (size_t i = 0; i < pane->lines.count; i++) {
        struct line_meaning meaning = pane->lines.items[i].meaning;
        size_t from =
            meaning.role == LINE_ROW ? table_find_column(meaning.table, "from_module") : NO_COLUMN;
        struct place place;
        if (from != NO_COLUMN && get_place(meaning.table, meaning.row, from, &place) &&
            same_place(place, plan->spot.place)) {
            pane_jump(pane, i, body_height(browser));
            return;
        }
    }
}

void follow(struct browser *browser)
{
    struct plan plan = make_plan(browser);
    if (plan.kind == GO_TO_VIEWS)
        choose_view(browser);
    else if (plan.kind == GO_TO_TABLE)
        open_page(browser, &plan.spec);
    else if (plan.kind == GO_TO_PICKED)
        pick_row(browser);
    else if (plan.kind == GO_TO_FUNCTION)
        open_function(browser, plan);
    else if (plan.kind == GO_TO_TARGETS)
        open_targets(browser, &plan);
    else if (plan.kind == GO_TO_CODE ||
             (plan.kind == GO_ALONG && !jump_to_place(browser, plan.spot.place)))
        open_code(browser, &plan.spec, &plan.spot);
    else if (plan.kind == GO_NOWHERE)
        set_message(browser, "This line leads nowhere");
}

void go_back(struct browser *browser)
{
    if (jump_back(browser))
        return;
    if (browser->pages.count > 1)
        close_page(browser);
    else
        set_message(browser, "This is the first screen.  q: quit");
}

void annotate_function(struct browser *browser)
{
    struct plan plan = start_plan(browser, &(bool){0});
    if (plan.spot.subject.label)
        open_code(browser, &plan.spec, &plan.spot);
    else
        set_message(browser, "This line has no function");
}

void show_calls(struct browser *browser)
{
    struct plan plan = start_plan(browser, &(bool){0});
    if (!plan.spot.subject.label)
        set_message(browser, "This line has no function");
    else if (!has_calls(browser->whole))
        set_message(browser, "The samples have no call stacks; record with: " STACK_REMEDY);
    else
        open_function(browser, plan);
}
