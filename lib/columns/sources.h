/* The text of source lines. Their paths come from DWARF, so only regular files are opened. */
#pragma once

#include "base/map.h"
#include "symbols/symbols.h"
#include "table/table.h"

/* Set `settings`, which may have --source-dir and --prefix-map, and leave the rest zero. */
struct source_files {
    const struct settings *settings;
    struct pool paths;
    MAP(const char *, struct source_file *) files; /* NULL for one that was not found */
    size_t bytes, lines;                           /* of all of them */
};

bool check_source_options(const struct settings *settings, struct error *error);
void source_files_free(struct source_files *sources);

/* Fills the column `source` of a table that has one place, and remarks on what is amiss. */
void add_source_text(struct table *table, struct source_files *sources, struct symbols *symbols);

/* For a page: the lines of such a table and those around them, by source_file, number and text. */
struct table *list_source_lines(const struct table *code, const struct source_files *sources);

/* Of a file that such a table named. False if there is no such line. */
bool source_files_line(const struct source_files *sources, const char *path, unsigned number,
                       struct span *text);
