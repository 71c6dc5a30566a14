/*
 * The table of `annotate` as text: the hottest lines, and then source and instructions together.
 * Its column `loop_margin` has a letter for each loop that holds an instruction, outermost first:
 * `f` at the loop's first instruction, `l` at its last and `m` between.
 */
#pragma once

#include "render/render.h"

/* In the order of --show's words. */
enum listing_content {
    SHOW_BOTH,
    SHOW_SOURCE,
    SHOW_INSTRUCTIONS
};

/* The usual number. */
enum {
    HOT_LINES = 5
};

struct listing_style {
    struct text_style text;
    enum listing_content content;
    bool folds;       /* cold stretches */
    size_t hot_lines; /* listed first */
    /* For the lines between those that have code. */
    bool (*source_line)(const void *context, const char *path, unsigned number, struct span *text);
    const void *context;
    bool drops_figures; /* the lesser ones, if the screen would leave too little for the code */
};

/* The table must have rows, and each of its events the same instructions. */
void render_listing(const struct table *table, const struct listing_style *style,
                    struct output *output);
