/* A report as text, JSON or CSV. Each format is written once, for all views. */
#pragma once

#include "base/notes.h"
#include "render/line_sink.h"

/* Saved reports carry it. Keys may be added under one number, but never changed or removed. */
enum {
    REPORT_SCHEMA = 1
};

struct text_style {
    size_t width; /* of the screen; 0 shortens nothing */
    bool colour;
    struct line_sink *sink; /* optional: takes the text in place of the output */
};

/* A heading and rows for each event that has any, or only for `event` if that is not ALL_EVENTS. */
#define ALL_EVENTS UINT32_MAX
void render_text(const struct table *table, u32 event, const struct text_style *style,
                 struct output *output);

/* Whether its text is one list of all events, in place of a heading and rows for each. */
bool only_counts_events(const struct table *table);
/* Of the events that have rows, the one that was seen most often. The table must have rows. */
u32 busiest_event_of(const struct table *table);

/* `parts` are the tables of a summary. */
void render_json(const struct table *table, struct table *const *parts, size_t part_count,
                 const struct notes *notes, struct output *output);

void render_csv(const struct table *table, struct output *output);

/* For people: 1,234 and 12.50% and 3.10 us. Nothing if the cell is unknown. Text is not escaped. */
void put_cell_for_people(struct buffer *out, const struct table *table, size_t row, size_t column);

/* For programs: 1234 and 12.5 and 3100. The cell must be known, and neither text nor a histogram.
 */
void put_cell_number(struct buffer *out, const struct table *table, size_t row, size_t column);

/* A JSON array. */
void put_json_notes(struct buffer *out, const struct notes *notes);
