/*
 * The source of a whole program, a stretch of code at a time. Where resolve.h answers for scattered
 * places and keeps what it reads, this holds one unit's lines at a time, and no file names.
 */
#pragma once

#include "symbols/inlines.h"
#include "symbols/lines.h"

/* Code that has one line in one inlined call. It starts at the address that was asked about. */
struct source_stretch {
    u64 end;
    const struct inlined_call *call; /* the innermost; NULL in the function's own code */
    u32 line, discriminator;         /* the line is 0 if there is none */
};

/* For one thread. All zero is empty. It is fast if it is asked about one unit after another. */
struct source_map {
    struct unit *unit;
    struct program_rows rows;
    bool has_failed; /* the lines of some unit could not all be read */
};

/* At a link-time address. NULL if the debug information has no named function there. */
const struct outline *source_function_at(struct image *image, u64 address);

/* Of the lines that its first instruction has, the first. 0 if there is none. */
u32 source_opening_line(struct source_map *map, const struct outline *function);

/* The stretch ends at `limit` or before. False if the address is not the function's. */
bool source_stretch_at(struct source_map *map, const struct outline *function, u64 address,
                       u64 limit, struct source_stretch *stretch);

void source_map_free(struct source_map *map);
