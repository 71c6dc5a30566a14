/* Menus, prompts and pages of plain text. Each has the keyboard until it is done. */
#include "base/escape.h"
#include "browse/browser.h"

bool move_in_pane(struct pane *pane, int key, size_t height)
{
    if (key == PRESSED_UP || key == PRESSED_DOWN)
        pane_step(pane, key == PRESSED_UP, height);
    else if (key == PRESSED_PAGE_UP || key == PRESSED_PAGE_DOWN || key == ' ')
        pane_turn_page(pane, key == PRESSED_PAGE_UP, height);
    else if (key == PRESSED_HOME || key == PRESSED_END)
        pane_go_to_end(pane, key == PRESSED_HOME, height);
    else
        return false;
    return true;
}

static bool gives_up(const struct browser *browser, int key)
{
    return key == PRESSED_ESCAPE || key == CONTROL('c') || browser->is_leaving;
}

static void fill_menu(struct pane *pane, const struct menu *menu)
{
    size_t widest = 0;
    vec_each (item, &menu->items)
        widest = MAX(widest, text_width(span_of(item->word)));
    AUTO_BUFFER line = {0};
    vec_each (item, &menu->items) {
        line.size = 0;
        put_printable(&line, span_of(item->word));
        put_spaces(&line, widest + 2 - text_width(span_of(item->word)));
        put_printable(&line, span_of(item->explanation ? item->explanation : ""));
        pane_add(pane, buffer_span(&line), (struct pane_line){0});
    }
}

/* The first item that starts with all that was typed, or else the next that starts with the key. */
static void go_to_typed(struct pane *pane, struct buffer *typed, char letter)
{
    put_char(typed, letter);
    for (int attempt = 0; attempt < 2; attempt++) {
        for (size_t i = 0; i < pane->lines.count; i++) {
            size_t line = attempt ? (pane->cursor + 1 + i) % pane->lines.count : i;
            if (!strncasecmp(pane_text(pane, line), buffer_text(typed), typed->size)) {
                pane->cursor = line;
                return;
            }
        }
        typed->size = 0;
        put_char(typed, letter);
    }
}

bool choose(struct browser *browser, const char *title, struct menu *menu)
{
    CLEANUP(pane_free) struct pane pane = {.cursor = menu->chosen};
    AUTO_BUFFER typed = {0};
    fill_menu(&pane, menu);
    vec_free(&menu->items);
    for (;;) {
        pane_reveal(&pane, body_height(browser));
        draw_screen(browser, &(struct screen_content){
                                 title, .pane = &pane, true,
                                 .last_line = "Type a name or use the arrows.  Enter: choose  "
                                              "Escape: back"});
        int key = next_key(browser);
        menu->chosen = pane.cursor;
        if (key == PRESSED_ENTER)
            return pane.lines.count;
        if (gives_up(browser, key) || key == PRESSED_LEFT || (key == 'q' && !typed.size))
            return false;
        if (move_in_pane(&pane, key, body_height(browser)) || key == PRESSED_BACKSPACE)
            typed.size = 0;
        else if (key > ' ' && key < PRESSED_BACKSPACE)
            go_to_typed(&pane, &typed, (char)key);
    }
}

static void edit(struct buffer *text, int key)
{
    if (key == CONTROL('u'))
        text->size = 0;
    else if (key == PRESSED_BACKSPACE)
        while (text->size && (text->data[--text->size] & 0xc0) == 0x80)
            continue;
    else if (key >= ' ' && key <= UINT8_MAX)
        put_char(text, (char)key);
}

const char *prompt(struct browser *browser, const char *label, const char *text,
                   void (*on_change)(struct browser *browser, const char *text, void *context),
                   void *context)
{
    AUTO_BUFFER typed = {0};
    put_text(&typed, text ? text : "");
    for (;;) {
        AUTO_FREE char *line = xasprintf("%s%s", label, buffer_text(&typed));
        fit_page(browser);
        draw_page(browser, line, TONE_PROMPT);
        int key = next_key(browser);
        if (key == PRESSED_ENTER)
            return keep_text(browser, buffer_text(&typed));
        if (gives_up(browser, key))
            return NULL;
        edit(&typed, key);
        if (on_change && key != PRESSED_NOTHING)
            on_change(browser, buffer_text(&typed), context);
    }
}

/* With no cursor, the keys move the text itself. */
static bool scroll_text(struct pane *pane, int key, size_t height)
{
    size_t last = pane->lines.count - MIN(pane->lines.count, height);
    size_t distance = key == PRESSED_UP || key == PRESSED_DOWN    ? 1
                      : key == PRESSED_HOME || key == PRESSED_END ? last
                                                                  : height;
    if (key == PRESSED_UP || key == PRESSED_PAGE_UP || key == PRESSED_HOME)
        pane->top -= MIN(pane->top, distance);
    else if (key == PRESSED_DOWN || key == PRESSED_PAGE_DOWN || key == ' ' || key == PRESSED_END)
        pane->top += distance;
    else if (key != PRESSED_NOTHING)
        return false;
    pane->top = MIN(pane->top, last);
    return true;
}

/* A word that is wider than the screen, such as a long path, goes on in the next line. */
static void add_broken(struct pane *pane, struct span text, size_t width)
{
    while (text.size) {
        const u8 *end = memchr(text.data, '\n', text.size);
        size_t size = end ? (size_t)(end - text.data) : text.size;
        size_t fits = text_prefix_size((struct span){text.data, size}, width);
        fits += end && fits == size;
        pane_add(pane, (struct span){text.data, fits}, (struct pane_line){0});
        text = (struct span){text.data + fits, text.size - fits};
    }
}

void show_text(struct browser *browser, const char *title,
               void (*put)(const struct browser *browser, struct buffer *out, size_t width))
{
    CLEANUP(pane_free) struct pane pane = {0};
    do {
        AUTO_BUFFER text = {0};
        put(browser, &text, body_width(browser));
        pane_clear(&pane);
        add_broken(&pane, buffer_span(&text), body_width(browser));
        scroll_text(&pane, PRESSED_NOTHING, body_height(browser));
        bool has_more = pane.top + body_height(browser) < pane.lines.count;
        draw_screen(browser,
                    &(struct screen_content){title, .pane = &pane,
                                             .last_line = has_more ? "Space: more  Escape: back"
                                                                   : "Escape: back"});
    } while (scroll_text(&pane, next_key(browser), body_height(browser)));
}
