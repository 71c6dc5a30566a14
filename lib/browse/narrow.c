/* Adding and removing filters. Each change is a new page, so Escape undoes it. */
#include "base/text.h"
#include "browse/browser.h"
#include "query/query.h"

enum {
    FEWEST_INTERVALS = 5
};

/* The page of a function has its own --symbol and --dso, so those lead to a table instead. */
static void open_filtered(struct browser *browser, struct page_spec spec, const char *name)
{
    if (spec.subject.label && (!strcmp(name, "symbol") || !strcmp(name, "dso"))) {
        spec = (struct page_spec){PAGE_TABLE, spec.question, .event = spec.event};
        spec.question.view = find_view("functions", &(struct error){0});
        question_set(&spec.question, "top", PAGE_ROWS);
    }
    if (open_page(browser, &spec) && spec.kind == PAGE_CODE)
        go_to_hottest(browser);
}

/* A NULL value removes the filter. */
static void set_filter(struct browser *browser, const char *name, const char *value)
{
    struct page_spec spec = current_page(browser)->spec;
    question_set(&spec.question, name, value);
    spec.event = strcmp(name, "event") ? spec.event : NULL;
    open_filtered(browser, spec, name);
}

/* As in perf, the key that narrowed also widens again. */
static bool remove_filter(struct browser *browser, const char *name)
{
    bool is_set = question_get(&current_page(browser)->spec.question, name);
    if (is_set)
        set_filter(browser, name, NULL);
    return is_set;
}

/* A power of ten, so that an interval divides evenly into the next finer ones. */
static const char *interval_for(struct browser *browser, u64 duration)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;
    u64 number = 1;
    for (u64 left = duration / FEWEST_INTERVALS; left >= 10; left /= 10) {
        number *= 10;
        if (number == 1000 && unit + 1 < ARRAY_SIZE(units)) {
            number = 1;
            unit++;
        }
    }
    AUTO_FREE char *text = xasprintf("%" PRIu64 "%s", number, units[unit]);
    return keep_text(browser, text);
}

void set_breakdown(struct browser *browser, struct question *question, const char *keys)
{
    bool is_by_time = false;
    struct span rest = span_of(keys ? keys : "");
    for (struct span word; (word = span_next_word(&rest, ", ")).size;)
        is_by_time |= span_equals(word, group_key_name(GROUP_TIME));
    u64 duration = current_page(browser)->parts->answer->totals.duration;
    question_set(question, "by", keys);
    question_set(question, "sort", NULL);
    question_set(question, "interval",
                 is_by_time && duration ? interval_for(browser, duration) : NULL);
}

static void open_picker(struct browser *browser, enum group_key key)
{
    const struct view *const *view = all_views;
    while (*view && !(((*view)->group_keys & GROUP_KEYS(key)) && view_suits(*view, browser->whole)))
        view++;
    struct page_spec spec = spec_of_view(browser, *view ? *view : *all_views);
    spec.is_picker = true;
    set_breakdown(browser, &spec.question, group_key_name(key));
    open_page(browser, &spec);
}

void pick_row(struct browser *browser)
{
    const struct page *picker = current_page(browser);
    struct line_meaning meaning = pane_line(&picker->pane).meaning;
    size_t at = browser->pages.count - 1;
    while (browser->pages.items[at]->spec.is_picker)
        at--;
    struct page_spec spec = browser->pages.items[at]->spec;
    for (const struct option_spec *filter = filter_options; filter->name; filter++)
        question_set(&spec.question, filter->name,
                     question_get(&picker->spec.question, filter->name));
    const char *file = file_of_row(&browser->texts, meaning.table, meaning.row);
    if (file) {
        question_set(&spec.question, "dso", file);
    } else if (!filter_by_row(&spec.question, &browser->texts, &picker->spec.question,
                              meaning.table, meaning.row)) {
        set_message(browser, "The samples do not say");
        return;
    }
    open_filtered(browser, spec, file ? "dso" : "");
}

void narrow_to_thread(struct browser *browser)
{
    if (remove_filter(browser, "tid"))
        return;
    const struct page *page = current_page(browser);
    struct line_meaning meaning = pane_line(&page->pane).meaning;
    struct question keys = {0};
    if (meaning.role == LINE_ROW)
        filter_by_row(&keys, &browser->texts, &page->spec.question, meaning.table, meaning.row);
    if (!question_get(&keys, "tid"))
        open_picker(browser, GROUP_THREAD);
    else if (page->spec.is_picker)
        pick_row(browser);
    else
        set_filter(browser, "tid", question_get(&keys, "tid"));
}

void narrow_to_file(struct browser *browser)
{
    const struct page *page = current_page(browser);
    if (!page->spec.subject.label && remove_filter(browser, "dso"))
        return;
    struct line_meaning meaning = pane_line(&page->pane).meaning;
    const char *file = page->spec.subject.label ? spot_at_cursor(browser).subject.dso
                       : meaning.role == LINE_ROW
                           ? file_of_row(&browser->texts, meaning.table, meaning.row)
                           : NULL;
    if (!file)
        open_picker(browser, GROUP_DSO);
    else if (page->spec.is_picker)
        pick_row(browser);
    else
        set_filter(browser, "dso", file);
}

void narrow_to_kernel(struct browser *browser)
{
    if (!remove_filter(browser, "mode"))
        set_filter(browser, "mode", "kernel");
}

void narrow_to_time(struct browser *browser)
{
    const char *span =
        prompt(browser, "Time, as +1,+2.5 or 10%,20% (or just Enter to pick): ", NULL, NULL, NULL);
    if (span && *span)
        set_filter(browser, "time", span);
    else if (span)
        open_picker(browser, GROUP_TIME);
}

static void filter_by_function(struct browser *browser, const char *name)
{
    if (remove_filter(browser, name))
        return;
    struct subject subject = spot_at_cursor(browser).subject;
    if (subject.label)
        set_filter(browser, name, subject.symbol);
    else
        set_message(browser, "This line has no function");
}

void narrow_to_function(struct browser *browser)
{
    filter_by_function(browser, "symbol");
}

void narrow_under_function(struct browser *browser)
{
    filter_by_function(browser, "under");
}

void edit_filter(struct browser *browser)
{
    struct menu menu = {0};
    for (const struct option_spec *filter = filter_options; filter->name; filter++)
        vec_push(&menu.items, (struct menu_item){filter->name, filter->help});
    if (!choose(browser, "Filter by", &menu))
        return;
    const struct option_spec *filter = &filter_options[menu.chosen];
    AUTO_FREE char *label = xasprintf("--%s %s: ", filter->name, filter->argument);
    const char *before = question_get(&current_page(browser)->spec.question, filter->name),
               *value = prompt(browser, label, before, NULL, NULL);
    if (value && (*value || before))
        set_filter(browser, filter->name, *value ? value : NULL);
}

void clear_filters(struct browser *browser)
{
    struct page_spec spec = current_page(browser)->spec;
    size_t before = spec.question.count;
    for (const struct option_spec *filter = filter_options; filter->name; filter++)
        question_set(&spec.question, filter->name, NULL);
    if (spec.question.count == before && !spec.event) {
        set_message(browser, "There are no filters");
        return;
    }
    spec.event = NULL;
    open_filtered(browser, spec, "");
}
