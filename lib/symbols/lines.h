/* Source lines from DWARF. */
#pragma once

#include "symbols/line_program.h"
#include "symbols/units.h"

/* The paths of source files, each kept once for all images. */
struct source_paths {
    pthread_mutex_t lock;
    struct pool pool;
};

/* `directory` may be NULL. */
const char *keep_source_path(struct source_paths *paths, const char *directory, const char *name);

/* Its number is 0 if the link-time address has no line. */
struct source_line unit_line(struct unit *unit, u64 address, struct source_paths *paths);
/* The path that a DIE of the unit means by a file's index, or NULL. */
const char *unit_file(struct unit *unit, u64 index, struct source_paths *paths);
/* Replaces the rows by all of the unit's, and keeps nothing. False if they cannot all be read. */
bool unit_rows(struct unit *unit, struct program_rows *rows);

void line_table_free(struct line_table *table);
