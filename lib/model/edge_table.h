/*
 * The words of an edge table (docs/edges.md), which its writer and its reader share. Users keep
 * such tables for ever: whatever a version has once meant, it must go on meaning.
 */
#pragma once

#include "base/buffer.h"
#include "model/catalog.h"
#include "model/sample.h"

/* A row has the lowest version that can express it, so that older releases read what they can. */
enum {
    EDGE_VERSION_FIRST = 1,
    EDGE_VERSION_ANCHORED, /* a kernel's offsets count from a symbol, and so fit every boot */
    EDGE_VERSION_NEWEST = EDGE_VERSION_ANCHORED,
};

/* Each place takes these columns. */
enum {
    EDGE_SPACE,
    EDGE_BUILD_ID,
    EDGE_DSO,
    EDGE_OFFSET,
    EDGE_PLACE_COLUMNS,
};

enum edge_column {
    EDGE_VERSION,
    EDGE_EVENT,
    EDGE_KIND,
    EDGE_TYPE,
    EDGE_FROM,
    EDGE_TO = EDGE_FROM + EDGE_PLACE_COLUMNS,
    EDGE_ENTRY = EDGE_TO + EDGE_PLACE_COLUMNS,
    /* The columns above are the key, and those below are summed. */
    EDGE_COUNT = EDGE_ENTRY + EDGE_PLACE_COLUMNS,
    EDGE_PREDICTIONS,
    EDGE_MISPREDICTS,
    EDGE_CYCLES,
    EDGE_TIMED,
    EDGE_COLUMNS,
};

enum edge_kind {
    EDGE_BRANCH,
    EDGE_NOT_TAKEN,
    EDGE_WRONG_PATH,
    EDGE_RANGE, /* and so are all below */
    EDGE_RANGE_TO_KERNEL,
    EDGE_RANGE_OVER_KERNEL,
    EDGE_RANGE_OF_REPEAT,
    EDGE_KINDS,
};

const char *edge_column_name(enum edge_column column);
const char *edge_kind_name(enum edge_kind kind);

enum edge_kind edge_kind_of(const struct edge *edge);
/* An edge of that kind and, if it is a branch, that type; all else is zero. */
struct edge edge_of_kind(enum edge_kind kind, enum branch_type type);

/* What the module's offsets mean: "file", "guest-jit", "kernel+_text". */
void put_edge_space(struct buffer *out, const struct catalog *catalog, u32 number);
/* Which of the module's offsets is 0 in a table. Any but 0 needs EDGE_VERSION_ANCHORED. */
u64 edge_origin(const struct module *module);

/*
 * Gives the number of a module that every catalog has; or FIRST_NAMED_MODULE, with the kind, guest,
 * address and anchor of *module filled in. The anchor points into `text`, which is changed.
 * *origin is what to add to the table's offsets.
 */
bool parse_edge_space(char *text, struct module *module, u32 *number, u64 *origin);
