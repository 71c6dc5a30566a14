/* The pclntab of Go 1.16 and later: names and lines that the runtime needs, so strip keeps them. */
#pragma once

#include "symbols/image.h"

/* NULL if the file has none that can be read. The caller frees it. */
struct go_table *go_table_open(const struct elf_file *file);

void go_list_symbols(const struct image *image, struct symtab *table);

/* Its number is 0 if the link-time address has no line. The path lies in the file. */
struct source_line go_line(const struct go_table *table, u64 address);
