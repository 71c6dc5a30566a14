/* Choosing the view, its event, and how its rows are made and ordered. */
#include "browse/browser.h"

void choose_view(struct browser *browser)
{
    struct menu menu = {0};
    VEC(const struct view *) views = {0};
    vec_push(&views, NULL);
    vec_push(&menu.items, (struct menu_item){"summary", "The tables that suit the recording best"});
    for (const struct view *const *view = all_views; *view; view++) {
        if (!view_suits(*view, browser->whole))
            continue;
        if (*view == current_page(browser)->spec.question.view)
            menu.chosen = views.count;
        vec_push(&views, *view);
        vec_push(&menu.items, (struct menu_item){(*view)->name, (*view)->title});
    }
    if (choose(browser, "Views of this recording", &menu)) {
        struct page_spec spec = spec_of_view(browser, views.items[menu.chosen]);
        open_page(browser, &spec);
    }
    vec_free(&views);
}

struct event_list {
    VEC(const char *) names; /* NULL stands for all of them at once */
    size_t current;
};

static void free_events(struct event_list *events)
{
    vec_free(&events->names);
}

/* A table's own events, or else the recordings'. */
static struct event_list list_events(struct browser *browser)
{
    const struct page *page = current_page(browser);
    const struct table *table = page->parts->answer->table;
    const struct catalog *catalog = symbols_catalog(browser->answerer->symbols);
    u32 shown = page_event(page, 0);
    struct event_list events = {0};
    if (shown == ALL_EVENTS)
        vec_push(&events.names, NULL);
    for (u32 event = 0; event < catalog->events.count; event++) {
        const char *name = catalog->events.items[event];
        struct event_totals counts = {0};
        if (event < browser->whole->events.count)
            counts = browser->whole->events.items[event];
        if (shown != ALL_EVENTS ? !table->events.items[event].rows
                                : !counts.samples && !counts.branches && !counts.trace_events)
            continue;
        if (shown != ALL_EVENTS ? event == shown
                                : page->spec.event && !strcmp(name, page->spec.event))
            events.current = events.names.count;
        vec_push(&events.names, name);
    }
    size_t real = events.names.count - (shown == ALL_EVENTS);
    if (real > 1 && !(table && page->spec.kind == PAGE_TABLE && only_counts_events(table)))
        return events;
    set_message(browser, real > 1 ? "This table lists all events" : "There is no other event here");
    free_events(&events);
    return events;
}

static void show_event(struct browser *browser, const char *name)
{
    struct page_spec spec = current_page(browser)->spec;
    spec.event = name;
    if (revise_page(browser, &spec) && spec.kind == PAGE_CODE) {
        current_page(browser)->jumps.count = 0;
        go_to_hottest(browser);
    }
}

void choose_event(struct browser *browser)
{
    CLEANUP(free_events) struct event_list events = list_events(browser);
    struct menu menu = {.chosen = events.current};
    vec_each (name, &events.names)
        vec_push(&menu.items, (struct menu_item){*name ? *name : "all events"});
    if (events.names.count && choose(browser, "Events", &menu))
        show_event(browser, events.names.items[menu.chosen]);
}

static void step_event(struct browser *browser, bool backwards)
{
    CLEANUP(free_events) struct event_list events = list_events(browser);
    size_t count = events.names.count;
    if (count)
        show_event(browser,
                   events.names.items[(events.current + (backwards ? count - 1 : 1)) % count]);
}

void next_event(struct browser *browser)
{
    step_event(browser, false);
}

void previous_event(struct browser *browser)
{
    step_event(browser, true);
}

static bool find_table(struct browser *browser, struct page_spec *spec)
{
    bool is_found = table_at_cursor(browser, spec);
    if (!is_found)
        set_message(browser, "The cursor is in no table");
    return is_found;
}

/* A table of the summary or of a function first gets a page to itself. */
static void show_table(struct browser *browser, const struct page_spec *spec)
{
    if (current_page(browser)->spec.kind == PAGE_TABLE)
        revise_page(browser, spec);
    else
        open_page(browser, spec);
}

/* The user's own --sort may name keys, which have to stay. */
static const char *order_for(struct browser *browser, const struct page_spec *spec,
                             const char *column)
{
    const char *given = question_get(&spec->question, "sort");
    AUTO_FREE char *words = xasprintf("%s%s%s", column, given ? "," : "", given ? given : "");
    return keep_text(browser, words);
}

void choose_order(struct browser *browser)
{
    struct page_spec spec;
    if (!find_table(browser, &spec))
        return;
    if (spec.question.view->orders_itself) {
        set_message(browser, "The %s view is always ordered by weight", spec.question.view->name);
        return;
    }
    const struct page *page = current_page(browser);
    const struct table *table = page->spec.kind == PAGE_TABLE
                                    ? page->parts->answer->table
                                    : pane_line(&page->pane).meaning.table;
    struct menu menu = {0};
    VEC(const char *) names = {0};
    vec_each (column, &table->columns) {
        if (!column->spec.title || !column->cells ||
            column_to_sort_by(table, column->spec.name) == NO_COLUMN)
            continue;
        vec_push(&names, order_for(browser, &spec, column->spec.name));
        menu.chosen = *vec_last(&names) == spec.order ? menu.items.count : menu.chosen;
        vec_push(&menu.items, (struct menu_item){column->spec.title});
    }
    if (!names.count) {
        set_message(browser, "The table has no rows");
    } else if (choose(browser, "Sort by", &menu)) {
        spec.order = names.items[menu.chosen];
        show_table(browser, &spec);
    }
    vec_free(&names);
}

void choose_breakdown(struct browser *browser)
{
    struct page_spec spec;
    if (!find_table(browser, &spec))
        return;
    const struct view *view = spec.question.view;
    if (!view->group_keys) {
        set_message(browser, "The %s view cannot be broken down", view->name);
        return;
    }
    struct menu menu = {0};
    const char *keys[GROUP_KEY_COUNT + 2] = {NULL};
    vec_push(&menu.items, (struct menu_item){"usual", "the view's own rows"});
    for (enum group_key key = 0; key < GROUP_KEY_COUNT; key++) {
        if (!(view->group_keys & GROUP_KEYS(key)))
            continue;
        keys[menu.items.count] = group_key_name(key);
        vec_push(&menu.items, (struct menu_item){group_key_name(key)});
    }
    size_t several = menu.items.count;
    vec_push(&menu.items,
             (struct menu_item){"several", view->groups_by_field
                                               ? "type keys or the names of fields"
                                               : "type keys, such as thread,function"});
    if (!choose(browser, "Break the rows down by", &menu))
        return;
    const char *chosen = keys[menu.chosen];
    if (menu.chosen == several &&
        !(chosen = prompt(browser, "--by ", question_get(&spec.question, "by"), NULL, NULL)))
        return;
    spec.order = NULL;
    spec.is_picker = false;
    set_breakdown(browser, &spec.question, chosen && *chosen ? chosen : NULL);
    open_page(browser, &spec);
}

void toggle_inlined(struct browser *browser)
{
    struct page_spec spec;
    if (!find_table(browser, &spec))
        return;
    struct question *question = &spec.question;
    /* Stacks have inlined functions unless told otherwise, and flat tables only when told to. */
    bool by_default =
        question->view->needs & (HAS_STACK | HAS_WAIT) && !question->view->filters_rows;
    bool is_wanted =
        !(question_get(question, "inline") || (by_default && !question_get(question, "no-inline")));
    question_set(question, "inline", is_wanted && !by_default ? "" : NULL);
    question_set(question, "no-inline", !is_wanted && by_default ? "" : NULL);
    show_table(browser, &spec);
}

bool lacks_rows(const struct page *page)
{
    if (page->spec.kind != PAGE_TABLE)
        return false;
    const char *top = question_get(&page->spec.question, "top");
    return top && strtoull(top, NULL, 0) && !has_all_rows(page->parts->answer->table);
}

static void set_row_count(struct browser *browser, struct page_spec *spec, const char *top)
{
    struct page *page = current_page(browser);
    size_t cursor = page->pane.cursor, first = page->pane.top;
    question_set(&spec->question, "top", top);
    show_table(browser, spec);
    page->pane.cursor = cursor;
    page->pane.top = first;
}

void choose_row_count(struct browser *browser)
{
    struct page_spec spec;
    const char *top = find_table(browser, &spec)
                          ? prompt(browser, "Rows, or 0 for all: ", NULL, NULL, NULL)
                          : NULL;
    if (top && *top)
        set_row_count(browser, &spec, top);
}

void load_more_rows(struct browser *browser)
{
    const u64 factor = 10;
    struct page_spec spec = current_page(browser)->spec;
    u64 top = strtoull(question_get(&spec.question, "top"), NULL, 0);
    AUTO_FREE char *more = xasprintf("%" PRIu64, MIN(top * factor, UINT32_MAX));
    set_row_count(browser, &spec, keep_text(browser, more));
}
