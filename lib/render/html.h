/*
 * A report as one HTML file that needs no network. Tables go in as JSON, and the script in html/
 * draws them, so no text from a trace is ever parsed as markup.
 */
#pragma once

#include "render/render.h"

struct page {
    const char *title;
    const char *headline;
    const struct notes *notes;
    /* Each may be NULL. views/flame.c and views/timeline.c give the pictures' columns. */
    const struct table *overview, *flame, *timeline;
    struct table *const *tables;
    size_t table_count;
};

void render_html(const struct page *page, struct output *output);
