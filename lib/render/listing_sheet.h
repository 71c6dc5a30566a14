/* What the parts of a text listing share: its events, its columns of figures and its colours. */
#pragma once

#include "render/listing.h"

enum {
    MOST_EVENTS = 4,
    MOST_FIGURES = MOST_EVENTS + 8
};

/* How the figures of a source line come from those of its instructions. */
enum summing {
    SUM_ADDS,
    SUM_HIGHEST,
    SUM_NONE,
};

struct figure {
    const char *title;
    size_t column, first_row; /* the latter is that of its event */
    enum summing summing;
    size_t width;
};

/* Instructions are counted from 0. That plus an event's first row is a row of the table. */
struct listing_sheet {
    const struct table *table;
    const struct listing_style *style;
    struct output *output;
    size_t count;
    size_t first_rows[MOST_EVENTS], event_count; /* the busiest first */
    size_t flow_row;                             /* that of the event whose loops are drawn */
    struct figure figures[MOST_FIGURES];
    size_t figure_count;
    /* By instruction: its highest percentage of an event's samples, and that of all executions. */
    double *sampled, *executed;
    struct buffer line;
};

void sheet_open(struct listing_sheet *sheet);
void sheet_close(struct listing_sheet *sheet);

/* Cells of the flow event's rows, by the column's name. */
const char *sheet_text(const struct listing_sheet *sheet, size_t instruction, const char *column);
bool sheet_has(const struct listing_sheet *sheet, size_t instruction, const char *column);
u64 sheet_number(const struct listing_sheet *sheet, size_t instruction, const char *column);

/* Samples where there are any, and else executions: a percentage. */
double sheet_heat(const struct listing_sheet *sheet, size_t instruction);

/* These add to the line in hand. For a source line, just the figures that can be summed. */
void put_figure_titles(struct listing_sheet *sheet, bool of_lines);
void put_no_figures(struct listing_sheet *sheet, bool of_lines);
void put_figures(struct listing_sheet *sheet, const size_t *instructions, size_t count,
                 bool of_lines);
/* Printable, with its tabs expanded. */
void put_source(struct listing_sheet *sheet, struct span text);

/* These write the line in hand, cut to the screen unless a sink takes it. */
void end_listing_line(struct listing_sheet *sheet, enum line_role role);
void end_code_line(struct listing_sheet *sheet, enum line_role role, size_t instruction,
                   double heat);

/* listing_lines.c */
void put_hottest_lines(struct listing_sheet *sheet);
/* False if there is no line data. */
bool put_source_only(struct listing_sheet *sheet);
