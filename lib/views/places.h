/*
 * A place in a table is a run of columns. A view sets the module and the offset; the address, the
 * symbol and the line are looked up later, for the rows that are shown.
 */
#pragma once

#include "base/buffer.h"
#include "symbols/symbols.h"
#include "table/table.h"

enum place_column {
    PLACE_MODULE, /* not shown; also holds the place's style */
    PLACE_LABEL,  /* for people: symbol+offset, or file+offset */
    PLACE_FILE,   /* for people: the dso's base name, where the label does not have it */
    PLACE_DSO,
    PLACE_OFFSET,
    PLACE_ADDRESS,
    PLACE_SYMBOL,
    PLACE_SYMBOL_OFFSET,
    PLACE_LINE,
    PLACE_COLUMNS,
};

enum place_style {
    PLACE_OF_INSTRUCTION,
    PLACE_OF_FUNCTION, /* a function's start: labelled by its name alone, and given no line */
    PLACE_OF_DSO,      /* has no offset */
};

/* Which of its columns text output shows beside the label. */
enum {
    SHOW_FILE = 1 << 0,
    SHOW_LINE = 1 << 1
};

/* Columns are called PREFIX_dso and so on, or just dso for an empty prefix. Returns the first. */
size_t add_place_columns(struct table *table, const char *prefix, const char *title, unsigned show);

void set_place(struct table *table, size_t row, size_t first, const struct catalog *catalog,
               struct place place, enum place_style style);

/* False if the row has no place there. */
bool get_place(const struct table *table, size_t row, size_t first, struct place *place);

/* Sets a cell to FILE:NUMBER. */
void set_line(struct table *table, size_t row, size_t column, struct source_line line);

/* Fills in what symbols can tell about every place in the table. */
void name_places(struct table *table, const struct catalog *catalog, struct symbols *symbols);

/* symbol+0x12, or libfoo.so+0x1234 without one, or the bare address outside any file. */
void put_place_label(struct buffer *out, const struct catalog *catalog, struct symbols *symbols,
                     struct place place);

/* The start of the function that holds the place, or the place itself if none is known. */
struct place function_start(struct symbols *symbols, struct place place);
