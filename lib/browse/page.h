/* One screen of the browser: what it asks, and the text that the answers make. */
#pragma once

#include "browse/answer.h"
#include "browse/pane.h"
#include "browse/subject.h"
#include "render/listing.h"
#include "render/text.h"

enum page_kind {
    PAGE_SUMMARY,
    PAGE_TABLE,
    PAGE_FUNCTION, /* its callers and callees */
    PAGE_CODE,
};

enum {
    MOST_PARTS = 2
};

/* The default of --top, for a table that has a page to itself. */
#define PAGE_ROWS "500"

/* All that decides what a page holds. It can be copied. */
struct page_spec {
    enum page_kind kind;
    struct question question; /* of a table, all but `order`; of the others, the filters */
    struct subject subject;   /* of a function's page or its code */
    const char *event;        /* NULL for the busiest */
    const char *order;        /* the whole value of --sort, once a column has been chosen */
    bool is_picker;           /* Enter narrows the page before it to the row */
};

/* How listings are shown. It holds for all of them. */
struct code_style {
    enum listing_content content;
    bool folds;
    const char *syntax; /* NULL for the default */
};

struct page_part {
    struct query_answer *answer;
    struct text_sheet *sheet; /* of a table whose rows are written on demand, or NULL */
    bool *is_collapsed;       /* by row of a tree; NULL if none is */
};

struct page {
    struct page_spec spec;
    struct page_part parts[MOST_PARTS];
    size_t part_count;
    struct pane pane;
    bool is_uncut; /* it has whole names and all columns, even if they do not fit */
    /* What the pane was made for. */
    size_t width;
    struct code_style code_style;
    VEC(struct line_meaning) jumps; /* the lines that Escape returns to, in a listing */
};

/* Whether the samples tell who calls a function, or whom it calls. */
bool has_calls(const struct totals *totals);

/* Returns how many. `totals` say what the recordings hold. */
size_t page_questions(const struct page_spec *spec, const struct totals *totals, const char *syntax,
                      struct question questions[static MOST_PARTS]);

/* The one that prints the part just as the page shows it. */
struct question page_command(const struct page *page, size_t part);

/* The event whose rows a part shows; ALL_EVENTS if it has no single one. */
u32 page_event(const struct page *page, size_t part);

/* Fills the pane anew, for the page's `width` and `code_style`. The cursor is left as it is. */
void page_lay_out(struct page *page, const struct answerer *answerer);

/* Lets go of the answers. */
void page_drop_parts(struct page *page);
void page_free(struct page *page);
