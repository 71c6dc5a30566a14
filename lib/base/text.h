/*
 * Text that people, editors and Windows have handled: UTF-8 or UTF-16, with or without a byte-order
 * mark, and lines that end in LF, CRLF or CR. Every text input is read through this.
 */
#pragma once

#include "base/buffer.h"

struct text {
    struct span rest; /* UTF-8, not yet read */
    size_t line;      /* the number of the line last returned, from 1 */
    struct buffer converted;
};

void text_open(struct text *text, struct span bytes);
void text_close(struct text *text);

/* The next line, without its ending. False after the last. */
bool text_next_line(struct text *text, struct span *line);

/* Without the white space around it, no-break spaces included. */
struct span span_trim(struct span text);

/* Takes the next word off `text`, where runs of `separators` divide words. Empty at the end. */
struct span span_next_word(struct span *text, const char *separators);

/* How many characters must be inserted, removed or replaced to turn one into the other. */
size_t edit_distance(struct span a, struct span b);

/* All of `text` must be the number. "0x" is allowed in base 16; base 0 is 16 with it, else 10. */
bool parse_u64(struct span text, unsigned base, u64 *value);
/* A decimal fraction times `unit`, a power of ten. Not through a double, which would lose digits.
 */
bool parse_scaled(struct span text, u64 unit, u64 *value);
/* A decimal fraction and then ns, us, ms or s. Without a unit it counts `bare_unit` nanoseconds. */
bool parse_duration_in(struct span text, u64 bare_unit, u64 *nanoseconds);
