/*
 * Text from a trace may hold any bytes. These keep it text in each kind of output, and always
 * produce valid UTF-8: a byte that is not part of a character becomes the four characters \xNN.
 */
#pragma once

#include "base/buffer.h"

/* For a terminal or a line-based file: control and direction-changing characters become \xNN too.
 */
void put_printable(struct buffer *buffer, struct span text);

/* Whether it is all printable ASCII, which put_printable leaves as it is. */
bool is_plain_text(struct span text);

/* With its quotes. Safe inside an HTML script element as well. */
void put_json_string(struct buffer *buffer, struct span text);

/* Printable, quoted if need be, and behind an apostrophe if a spreadsheet would run it. */
void put_csv_field(struct buffer *buffer, struct span text);

/* The columns that valid UTF-8 takes on a terminal. */
size_t text_width(struct span text);

/* The number of bytes of its longest start that fits into `width` columns. */
size_t text_prefix_size(struct span text, size_t width);
