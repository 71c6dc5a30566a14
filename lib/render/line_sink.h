/* For a caller that draws text itself: it gets each line, and what that line stands for. */
#pragma once

#include "base/output.h"
#include "table/table.h"

enum line_role {
    LINE_TEXT,
    LINE_HEADING,
    LINE_TITLES, /* of the columns below */
    LINE_ROW,    /* of a table; in a listing, an instruction */

    /* The others are a listing's. */
    LINE_SOURCE,  /* the source of the instruction below it */
    LINE_FOLD,    /* cold instructions, of which `row` is the first */
    LINE_SUM,     /* a source line with its figures; `row` is its hottest instruction */
    LINE_HOTTEST, /* the same, in the list of the hottest lines */
    LINE_FILLER,  /* source that has no code */
};

struct line_meaning {
    enum line_role role;
    const struct table *table; /* NULL unless the line stands for a table or one of its rows */
    size_t row;
    double heat; /* in a listing, a percentage */
};

#define HEAT_HIGH 5.0
#define HEAT_MODERATE 0.5

struct line_sink {
    /* The text is whole lines, and printable. A row of an outline has none: see text.h. */
    void (*take)(struct line_sink *sink, struct span text, struct line_meaning meaning);
};

/* If there is a sink, gives it all that the output holds. */
static inline void hand_over_lines(struct line_sink *sink, struct output *output,
                                   struct line_meaning meaning)
{
    if (!sink || !output->buffer.size)
        return;
    sink->take(sink, buffer_span(&output->buffer), meaning);
    output->buffer.size = 0;
}
