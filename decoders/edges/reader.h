/* Turns the lines of an edge table into edges. A heading may come again, with other columns. */
#pragma once

#include "decoders/edges/cells.h"
#include "model/edge_table.h"
#include "model/recording.h"

/* Neighbouring rows nearly always name the same event and modules. */
struct recent_name {
    struct buffer cells;
    u32 number;
    u64 shift; /* from the table's offsets to the module's */
    bool is_set;
};

/* Start with only the recording set. */
struct edge_reader {
    struct recording *recording;
    u8 separator; /* 0 before the first heading */
    size_t positions[EDGE_COLUMNS];
    u64 version;  /* the highest so far */
    size_t width; /* of the heading, in cells */
    bool has_column[EDGE_COLUMNS];
    struct cells cells;
    struct buffer scratch[2];
    struct recent_name recent_event, recent_modules[3];
    VEC(bool) is_listed; /* by event: the recording has it */
};

struct edge_row {
    u32 event;
    struct edge edge;
    u64 predictions;
};

enum line_kind {
    LINE_WITHOUT_DATA, /* a heading, an empty row, or a title above the first heading */
    LINE_OF_EDGE,
    LINE_AT_FAULT,
};

/* Adds the row's event and modules to the catalog. */
enum line_kind read_edge_line(struct edge_reader *reader, struct span line, struct edge_row *row,
                              struct error *error);
void edge_reader_free(struct edge_reader *reader);
