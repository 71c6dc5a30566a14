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
    const struct notes *findings; /* remarks to lead with; may be NULL */
    /* These are shown as they are. */
    struct table *const *tables;
    size_t table_count;
    /* These feed the pictures, and the script knows each by its `view`. */
    struct table *const *parts;
    size_t part_count;
};

void render_html(const struct page *page, struct output *output);
