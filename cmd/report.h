/* What `report` shares with `diff`, which prints tables too, and with its own HTML half. */
#pragma once

#include "cmd/session.h"

/* In the order of --format's words. */
enum table_format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_HTML
};

enum {
    TEXT_ROWS = 20,
    HTML_ROWS = 500,
    HTML_FRAMES = 20000
};

/* Leaves *view alone for the summary. */
bool view_of_settings(const struct settings *settings, const struct view **view,
                      struct error *error);

/* In any format but HTML. */
void print_table(struct session *session, const struct table *table, enum table_format format,
                 const struct text_style *style);

/* The whole of `report --format html`. `view` is NULL for the summary. */
bool report_html(struct session *session, const struct view *view);

/* "; only --comm perl" and so on: a reader of a page has not seen the command line. */
void put_filters(struct buffer *out, const struct settings *settings);
