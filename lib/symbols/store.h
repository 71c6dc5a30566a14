/* The inside of `struct symbols`: what the options named, and what was found for each module. */
#pragma once

#include "symbols/lines.h"
#include "symbols/listing.h"

/* A --binary. It is either an ELF file or a JIT map. */
struct given_binary {
    char *path;
    u64 bias;
    struct build_id build_id;
    struct listing *jit_map;
};

/* Constant once `is_loaded`. */
struct loaded_module {
    atomic_bool is_loaded;
    pthread_mutex_t lock; /* held while loading */
    struct module module;
    VEC(struct image *) images; /* several only for MODULE_BARE_USER */
    struct symtab table;
    const struct elf_file *kcore;
    struct listing *jit_map; /* if it was found, and not given */
    bool is_found;
    char *mismatch;          /* the first file that was passed over for its build id */
    bool mismatch_was_given; /* by an option: worth a warning even if the right file was found */
    char *unusable;          /* the first that could not be read, and why */
};

/* A kernel's file that was looked for. Its modules share it. */
struct kernel_file {
    char *path;
    struct listing *kallsyms;
    struct elf_file *kcore;
    char *failure;
};

enum {
    MODULES_PER_PAGE = 1 << 12
};

struct module_page {
    _Atomic(struct loaded_module *) modules[MODULES_PER_PAGE];
};

struct symbols {
    const struct catalog *catalog;
    bool is_disabled, demangles;
    VEC(struct given_binary) binaries;
    const char *symfs, *vmlinux; /* NULL if not given */
    char *cache_directory;       /* NULL if there is none */
    struct listing *kallsyms, *guest_kallsyms;

    struct source_paths source_paths;
    pthread_mutex_t lock; /* around what follows, to add to it */
    VEC(struct kernel_file) kernel_files;
    VEC(struct loaded_module *) asked;
    /* In pages, so that it never moves under a reader however the catalog grows. */
    _Atomic(struct module_page *) pages[MAX_MODULES / MODULES_PER_PAGE];
};

/* Loads the module if nobody has yet. NULL under --no-symbols. */
struct loaded_module *symbols_module(struct symbols *symbols, u32 number);
struct loaded_module *symbols_module_if_asked(const struct symbols *symbols, u32 number);

struct loaded_module *loaded_module_new(const struct module *module);
void loaded_module_free(struct loaded_module *loaded);

/* The image that holds the place, and the link-time address there; or NULL. */
struct image *symbols_image(struct symbols *symbols, struct place place, u64 *address);

/* By build id if the recording has one, and otherwise by base name. */
bool binary_is_module(const struct given_binary *binary, const struct module *module);
bool binary_has_name_of(const struct given_binary *binary, const struct module *module);

/* finder.c: these record in `loaded` what they had to pass over. */
struct elf_file *try_module_file(struct loaded_module *loaded, const char *path);
struct elf_file *find_module_file(const struct symbols *symbols, struct loaded_module *loaded);
const struct listing *find_jit_map(const struct symbols *symbols, struct loaded_module *loaded);
/* Takes over `file`, and finds its debug files. */
struct image *add_image(const struct symbols *symbols, struct loaded_module *loaded,
                        struct elf_file *file);
/* Where perf's cache would keep the module's file called `name`. NULL if it could not. */
char *cache_path(const struct symbols *symbols, const struct build_id *id, const char *name);

/* kernel.c */
void load_kernel(struct symbols *symbols, struct loaded_module *loaded);
void load_kernel_module(struct symbols *symbols, struct loaded_module *loaded);

/* options.c */
bool read_symbol_options(struct symbols *symbols, const struct settings *settings,
                         struct error *error);
