/* Copies of memory that --binary names: raw dumps and core files. They give code by address. */
#pragma once

#include <stdatomic.h>

#include "base/notes.h"
#include "model/layout.h"
#include "symbols/elf_file.h"

struct memory_file {
    char *path;
    struct mapped raw;
    struct elf_file *core;
    atomic_bool was_read;
};

/* All zero is empty. Where files overlap, the one given last counts. */
struct memory {
    VEC(struct memory_file) files;
    struct layouts layouts; /* a region's module is its file's index */
    u32 layout;
};

/* Whether a file that was given with an address is a raw dump, and not an ELF file to be moved. */
bool is_raw_dump(const char *path);

/* The message does not name the file. */
bool memory_add_raw(struct memory *memory, const char *path, u64 address, struct error *error);
/* Takes over `core`. */
void memory_add_core(struct memory *memory, struct elf_file *core, u64 bias);
void memory_free(struct memory *memory);

/* The stretch around an address, and where it starts. Safe from any thread. */
bool memory_read(struct memory *memory, u64 address, struct span *bytes, u64 *start);

/* The first address from this one on that it holds, or UINT64_MAX. */
u64 memory_next(const struct memory *memory, u64 address);

/* Warns of the files that gave no code. */
void memory_explain(const struct memory *memory, struct notes *notes);
