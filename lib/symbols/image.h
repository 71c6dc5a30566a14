/* An ELF file and its debug file, placed in a module: relates offsets there to link-time addresses.
 */
#pragma once

#include <pthread.h>

#include "symbols/elf_file.h"
#include "symbols/symtab.h"

struct image {
    struct elf_file *file;
    struct elf_file *debug;      /* NULL unless there is a separate one */
    struct elf_file *supplement; /* what dwz moved out of the debug information, or NULL */
    bool bars_dwarf;             /* libdw would go and open a supplement that is not fit for use */
    /* The module's offsets are link-time addresses plus `bias`, and not file offsets. */
    bool by_address;
    u64 bias;

    pthread_mutex_t lock; /* around libelf and libdw, once other threads can see the image */
    struct Dwarf *dwarf;
    bool tried_dwarf;
    _Atomic(struct units *) units;
    struct inlined_names *inlined_names;
    /* DIEs may share a list of ranges, so the file's size does not bound them by itself. */
    size_t range_allowance;
    bool has_broken_dwarf, lacks_split_dwarf;
    struct Dwarf_CFI_s *eh_frame;
    bool tried_eh_frame;
};

/* Takes over `file`. */
struct image *image_new(struct elf_file *file);
void image_free(struct image *image);

/* The segment that holds the module's offset, with the link-time address there; or NULL. */
const struct segment *image_address(const struct image *image, u64 offset, u64 *address);
bool image_offset(const struct image *image, u64 address, u64 *offset);

/* The caller holds the lock. */
bool image_has_debug_info(const struct image *image);
/* NULL if there is no debug information. The caller holds the lock. */
struct Dwarf *image_dwarf(struct image *image);

/* Its functions, and a name@plt for each stub. */
void image_list_symbols(const struct image *image, struct symtab *table);
void image_list_stubs(const struct image *image, struct symtab *table);
bool image_symbol_address(const struct image *image, const char *name, u64 *address);
