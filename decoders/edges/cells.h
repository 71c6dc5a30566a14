/* The cells of a CSV line, as spreadsheets and databases write them, and the values in them. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

struct cells {
    VEC(struct span)
    list; /* without quotes or the spaces around them; valid until the next split */
    struct buffer unquoted;
};

/* False if a quote is never closed. No cell of an edge table holds a line ending. */
bool split_cells(struct cells *cells, struct span line, u8 separator);
void cells_free(struct cells *cells);

bool equals_ignoring_case(struct span text, const char *word);

/* Undoes what keeps a name harmless: the apostrophe before a formula, and \xNN. Overwrites `out`.
 */
char *unescape_cell(struct buffer *out, struct span cell);

/* These return NULL, or what is wrong with the cell. */
const char *parse_count_cell(struct span cell, u8 separator, u64 *count);
const char *parse_offset_cell(struct span cell, u64 *offset);
/* `bytes` has room for `*size` of them. */
const char *parse_bytes_cell(struct span cell, u8 *bytes, size_t *size);
