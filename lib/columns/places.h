/*
 * A place in a table is a run of columns. A view sets the module and the offset; the address, the
 * symbol and the line are looked up later, for the rows that are shown.
 */
#pragma once

#include "symbols/labels.h"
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
    PLACE_LINE_LABEL, /* for people: the line, and the one that it was inlined at */
    PLACE_SOURCE_FILE,
    PLACE_INLINED_AT,
    PLACE_INLINED_AT_FILE,
    PLACE_INLINED_FUNCTION, /* not shown */
    PLACE_COLUMNS,
};

/* Which of its columns text output shows beside the label. */
enum {
    SHOW_FILE = 1 << 0,
    SHOW_LINE = 1 << 1
};

/* Columns are called PREFIX_dso and so on, or just dso for an empty prefix. Returns the first. */
size_t add_place_columns(struct table *table, const char *prefix, const char *title, unsigned show);

/* An instruction, which is labelled with its offset and gets a line. */
void set_instruction(struct table *table, size_t row, size_t first, struct symbols *symbols,
                     struct place place);
/* The function that starts there, or the place for one that is not known. */
void set_function_start(struct table *table, size_t row, size_t first, struct symbols *symbols,
                        struct place place);
void set_function(struct table *table, size_t row, size_t first, struct symbols *symbols,
                  struct function function);
/* A whole file, which is labelled by its path. */
void set_file(struct table *table, size_t row, size_t first, struct symbols *symbols, u32 module);
/* For a row of a function. Either line may be missing. */
void set_lines(struct table *table, size_t row, size_t first, struct source_line line,
               struct source_line inlined_at);

/* False if the row has no instruction or real function there. */
bool get_place(const struct table *table, size_t row, size_t first, struct place *place);
bool is_instruction(const struct table *table, size_t row, size_t first);
bool is_whole_file(const struct table *table, size_t row, size_t first);
/* The row's function, or the one that holds its instruction. The row must have a module there. */
struct function get_function(const struct table *table, size_t row, size_t first,
                             struct symbols *symbols);

/* Its number is 0 if the row has none. */
struct source_line get_place_line(const struct table *table, size_t row, size_t first);

/* Fills in what symbols can tell about every place in the table. */
void name_places(struct table *table, struct symbols *symbols);
/* After that, the columns for people, long enough to tell apart the rows that the table has. */
void label_places(struct table *table, struct symbols *symbols);
