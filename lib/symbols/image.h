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
    struct elf_file *mini;       /* from .gnu_debugdata, or NULL */
    struct go_table *go;         /* NULL unless it is Go's, and has no debug information */
    bool is_go;
    bool is_first_revision;
    bool bars_dwarf; /* libdw would go and open a supplement that is not fit for use */
    /* The module's offsets are `bias` plus file offsets, or if set, plus link-time addresses. */
    bool by_address;
    u64 bias;

    pthread_mutex_t lock; /* around libelf and libdw, once other threads can see the image */
    struct Dwarf *dwarf;
    struct elf_file *plain[2]; /* what libdw reads in place of the debug file and its supplement */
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

/* For a pass over all debug information: gives back its pages, which can still be read again. */
void image_release_pages(const struct image *image);

/* The address that the debug information has for a link-time address. */
u64 image_debug_address(const struct image *image, u64 address);

/* Where names came from. Of those that a file can have, each is better than the one before. */
enum symbol_source {
    SOURCE_NONE,
    SOURCE_NAMELESS, /* the file was found, and has nothing */
    SOURCE_EH_FRAME,
    SOURCE_DYNSYM,
    SOURCE_RECORDING,
    SOURCE_MINI,
    SOURCE_GO,
    SOURCE_SYMTAB,
    SOURCE_DEBUG_FILE,
    SOURCE_KALLSYMS,
    SOURCE_JIT_MAP,
    SOURCE_JITDUMP,
};

/* Its functions, and a name@plt for each stub. */
enum symbol_source image_list_symbols(const struct image *image, struct symtab *table);
void image_list_stubs(const struct image *image, struct symtab *table);
bool image_symbol_address(const struct image *image, const char *name, u64 *address);
