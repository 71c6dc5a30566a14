/* The state that the parts of the browser share, and what each part offers the others. */
#pragma once

#include "browse/browse.h"
#include "browse/cache.h"
#include "browse/page.h"

/* The columns to the left of the text: for the cursor, and for the mark of a collapsed row. */
enum {
    GUTTER = 2
};

struct browser {
    struct answerer *answerer;
    struct terminal *terminal;
    struct pool texts; /* of questions and subjects */
    struct answer_cache cache;
    struct job *job;            /* while it runs, and after it was cancelled */
    const struct totals *whole; /* the first answer's, which say what the recordings hold */
    VEC(struct page *) pages;   /* the last is shown, and Escape removes it */
    struct code_style code_style;
    const char *pattern;   /* of the last search, or NULL */
    struct buffer message; /* for the last line, until the next key */
    struct error failure;  /* of the last question that had one */
    VEC(int) typed_ahead;
    bool is_leaving;
};

static inline struct page *current_page(const struct browser *browser)
{
    return *vec_last(&browser->pages);
}

static inline const char *keep_text(struct browser *browser, const char *text)
{
    return pool_intern(&browser->texts, span_of(text));
}

/* display.c */

/* Of the last line. */
enum tone {
    TONE_HINT,    /* cut to fit */
    TONE_MESSAGE, /* folded to fit */
    TONE_PROMPT,  /* with a caret at its end */
};

/* No text need be printable. */
struct screen_content {
    const char *title;
    size_t warnings;
    struct pane *pane; /* may be NULL, as may `pattern` and `command` */
    bool has_cursor;
    const char *pattern; /* to highlight */
    const char *command;
    const char *last_line;
    enum tone tone;
};

/* The rows for a pane, and the columns for its text. */
size_t body_height(const struct browser *browser);
size_t body_width(const struct browser *browser);
void draw_screen(struct browser *browser, const struct screen_content *content);
/* The current page, if there is one, with this on the last line. */
void draw_page(struct browser *browser, const char *last_line, enum tone tone);
PRINTF_LIKE(2, 3) void set_message(struct browser *browser, const char *format, ...);

/* asking.c */

int next_key(struct browser *browser);
/* From the cache, or else with progress on the screen. On failure it has told the user why. */
struct query_answer *ask(struct browser *browser, const struct question *question);

/* pages.c */

/* If these fail or are cancelled, the page before stays as it was. */
bool open_page(struct browser *browser, const struct page_spec *spec);
bool revise_page(struct browser *browser, const struct page_spec *spec);
void close_page(struct browser *browser);
/* The line that now shows what `old` stood for. */
size_t line_like(const struct page *page, struct line_meaning old, size_t otherwise);
/* Lays the current page out anew, and keeps the cursor on what it was on. */
void refresh_page(struct browser *browser);
/* The same, if the screen or the style of listings has changed. */
void fit_page(struct browser *browser);
/* The whole of the table that the cursor is in. False in a listing, or outside any table. */
bool table_at_cursor(const struct browser *browser, struct page_spec *spec);
/* A view of the samples that the current page shows; NULL is the summary. */
struct page_spec spec_of_view(const struct browser *browser, const struct view *view);

/* dialogs.c */

struct menu_item {
    const char *word, *explanation; /* the latter may be NULL */
};

struct menu {
    VEC(struct menu_item) items;
    size_t chosen; /* where the cursor starts, and then what was chosen */
};

/* Returns false if nothing was chosen. Frees the items. */
bool choose(struct browser *browser, const char *title, struct menu *menu);
/* NULL if it was given up. `on_change` may be NULL, and is called with the text after each key. */
const char *prompt(struct browser *browser, const char *label, const char *text,
                   void (*on_change)(struct browser *browser, const char *text, void *context),
                   void *context);
/* `put` writes printable text for a width. */
void show_text(struct browser *browser, const char *title,
               void (*put)(const struct browser *browser, struct buffer *out, size_t width));
/* False if the key is none that moves a cursor up or down. */
bool move_in_pane(struct pane *pane, int key, size_t height);

/* code.c */

void open_code(struct browser *browser, const struct page_spec *from, const struct spot *spot);
/* In the current listing. The first returns false if the place is not in it. */
bool jump_to_place(struct browser *browser, struct place place);
void show_spot(struct browser *browser, const struct spot *spot);
bool jump_back(struct browser *browser);
/* The line that shows an instruction now, or the nearest. */
size_t line_of_instruction(const struct page *page, size_t row);
/* The keys of a listing. */
void go_to_hottest(struct browser *browser);
void go_to_next_hot(struct browser *browser);
void go_to_previous_hot(struct browser *browser);
void cycle_source(struct browser *browser);
void toggle_folding(struct browser *browser);
void toggle_syntax(struct browser *browser);

/* follow.c */

/* The function that the cursor is on, or else the page's own. It may have no label. */
struct spot spot_at_cursor(struct browser *browser);
/* What Enter would do. */
void put_hint(struct browser *browser, struct buffer *out);
void follow(struct browser *browser);
void go_back(struct browser *browser);
void annotate_function(struct browser *browser);
void show_calls(struct browser *browser);

/* narrow.c */

/* Sets --by, and an --interval that suits the page if it takes one. */
void set_breakdown(struct browser *browser, struct question *question, const char *keys);
void pick_row(struct browser *browser);
void narrow_to_thread(struct browser *browser);
void narrow_to_file(struct browser *browser);
void narrow_to_kernel(struct browser *browser);
void narrow_to_time(struct browser *browser);
void narrow_to_function(struct browser *browser);
void narrow_under_function(struct browser *browser);
void edit_filter(struct browser *browser);
void clear_filters(struct browser *browser);

/* arrange.c */

void choose_view(struct browser *browser);
void choose_event(struct browser *browser);
void next_event(struct browser *browser);
void previous_event(struct browser *browser);
void choose_order(struct browser *browser);
void choose_breakdown(struct browser *browser);
void toggle_inlined(struct browser *browser);
void choose_row_count(struct browser *browser);
/* Whether the page is one table that --top has cut. */
bool lacks_rows(const struct page *page);
void load_more_rows(struct browser *browser);

/* trees.c */

void toggle_row(struct browser *browser);
void collapse_all(struct browser *browser);
void expand_all(struct browser *browser);

/* search.c */

void search(struct browser *browser);
void search_on(struct browser *browser);
void search_back(struct browser *browser);

/* keys.c */

void handle_key(struct browser *browser, int key);
