/* The screen and the keyboard. Nothing else knows that they are served by curses. */
#pragma once

#include "base/error.h"

#define CONTROL(letter) ((letter)&0x1f)

/* A key is one of these, or a byte of what was typed. */
enum key {
    PRESSED_TAB = '\t',
    PRESSED_ENTER = '\n',
    PRESSED_ESCAPE = 0x1b,
    PRESSED_BACKSPACE = 0x7f,
    PRESSED_UP = 0x100,
    PRESSED_DOWN,
    PRESSED_LEFT,
    PRESSED_RIGHT,
    PRESSED_PAGE_UP,
    PRESSED_PAGE_DOWN,
    PRESSED_HOME,
    PRESSED_END,
    PRESSED_BACK_TAB,
    PRESSED_F1,
    PRESSED_NOTHING, /* the wait ended for another reason, such as a new size */
    TERMINAL_GONE,
};

enum look {
    LOOK_PLAIN,
    LOOK_BOLD,
    LOOK_FAINT,
    LOOK_TITLES,
    LOOK_SOURCE,
    LOOK_WARM,
    LOOK_HOT,
    LOOK_BAR, /* also of the line that the cursor is on */
    LOOK_MATCH,
    LOOK_COUNT
};

/* Whether standard output is a terminal that can place its cursor. */
bool terminal_is_usable(struct error *error);

/* Draws on standard output. Keys come from standard input, or from /dev/tty if that is a pipe. */
struct terminal *terminal_open(bool wants_colour, struct error *error);
void terminal_close(struct terminal *terminal);
/* Leaves the terminal as it was found, just before the process dies. Safe in a signal handler. */
void terminal_rescue(const struct terminal *terminal);

size_t terminal_rows(const struct terminal *terminal);
size_t terminal_columns(const struct terminal *terminal);

/* The wait also ends when `wakeup` is readable. Either number may be -1. */
int terminal_key(struct terminal *terminal, int wakeup, int milliseconds);

void terminal_erase(struct terminal *terminal);
void terminal_fill(struct terminal *terminal, size_t row, enum look look);
/* The text is printable UTF-8. It loses its first `skipped` columns, and what does not fit. */
void terminal_put(struct terminal *terminal, size_t row, size_t column, struct span text,
                  size_t skipped, enum look look);
/* Sends what has changed. The caret is at that column of the last row, or hidden by SIZE_MAX. */
void terminal_show(struct terminal *terminal, size_t caret);
/* Has the next terminal_show send everything. */
void terminal_forget(struct terminal *terminal);
