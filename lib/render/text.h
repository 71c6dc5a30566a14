/* A table as text, for a caller that shows few of its rows at a time and often changes the width.
 */
#pragma once

#include "render/render.h"

/*
 * It remembers how wide the columns are. Between two outlines the table may be sorted anew, unless
 * it is a tree. NULL if a row may take several lines, or if the text is a list of events.
 */
struct text_sheet *text_sheet_new(const struct table *table);
void text_sheet_free(struct text_sheet *sheet);

/* As render_text for one event, but the style's sink gets each row without any text. */
void text_sheet_outline(struct text_sheet *sheet, u32 event, const struct text_style *style,
                        struct output *output);
/* The line that render_text has for a row of the last outline. */
void text_sheet_put_row(struct text_sheet *sheet, struct buffer *out, size_t row);
