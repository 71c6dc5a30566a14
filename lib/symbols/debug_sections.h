/*
 * Debug sections that libdw cannot read as they are stored: those compressed with zstd, and a
 * kernel module's, which lack their addresses until they are relocated. A copy of the file is made
 * in which they are plain.
 */
#pragma once

#include "symbols/elf_file.h"

/* A module's code starts at 0, which in DWARF marks discarded code. So the copy has it here. */
#define MODULE_DEBUG_BASE 0x10000

bool needs_plain_copy(const struct elf_file *file);
/* NULL if a section is damaged, or has relocations of a kind that is not known. */
struct elf_file *plain_copy(const struct elf_file *file);
