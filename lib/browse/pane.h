/*
 * Lines of text that scroll, and the line that the cursor is on. A line's text may be written only
 * when it is first needed, so that a table of any length is laid out in the time of one screen.
 */
#pragma once

#include "render/line_sink.h"

#define NO_LINE SIZE_MAX
#define UNWRITTEN SIZE_MAX

struct pane_line {
    size_t start; /* in the pane's text, where it ends with a NUL; or UNWRITTEN */
    struct line_meaning meaning;
    size_t titles; /* the line that names its columns, or NO_LINE */
    unsigned part; /* which of a page's commands prints it */
    bool is_collapsed;
};

/* All zero is empty. */
struct pane {
    struct buffer text;
    VEC(struct pane_line) lines;
    /* Puts the text of an unwritten line, and a newline. */
    void (*write)(struct pane *pane, const struct pane_line *line, struct buffer *out);
    size_t written; /* no line before this one is unwritten */
    size_t width;   /* of the widest line that has been written */
    size_t cursor, top, left;
    char *absent; /* a pattern that no line has, and so none that starts with it */
};

void pane_free(struct pane *pane);
/* Removes the lines, and keeps the positions. */
void pane_clear(struct pane *pane);
/* One line or several, which are all like `model`. The text must be printable. */
void pane_add(struct pane *pane, struct span text, struct pane_line model);
void pane_add_unwritten(struct pane *pane, struct pane_line model);

/* It lasts until another line is added or written. */
const char *pane_text(struct pane *pane, size_t line);
/* At least that of the widest line in sight. */
size_t pane_width(struct pane *pane, size_t height);
/* Writes lines for a few milliseconds, which a search is then spared. False once none are left. */
bool pane_write_ahead(struct pane *pane);

/* The cursor's. In an empty pane it is plain text. */
struct pane_line pane_line(const struct pane *pane);

/* Scrolls as little as possible to show the cursor, which it first puts on a line that exists. */
void pane_reveal(struct pane *pane, size_t height);
/* Puts the cursor there. A line that is out of sight comes to the middle of the screen. */
void pane_jump(struct pane *pane, size_t line, size_t height);
/* The cursor passes over blank lines and column titles. */
void pane_step(struct pane *pane, bool backwards, size_t height);
void pane_turn_page(struct pane *pane, bool backwards, size_t height);
void pane_go_to_end(struct pane *pane, bool backwards, size_t height);

/* The titles to draw over the top line, because they have scrolled away; or NO_LINE. */
size_t pane_pinned_titles(const struct pane *pane);

/* Case counts only if the pattern has a capital. It must not be empty. NULL if there is none. */
const char *find_pattern(const char *text, const char *pattern);
/*
 * The first line from `start` on that has the pattern, or whose row has it in a name that was
 * shortened. It wraps around. NO_LINE if there is none. Add no lines afterwards without clearing.
 */
size_t pane_find(struct pane *pane, const char *pattern, size_t start, bool backwards);
