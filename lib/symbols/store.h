/* The inside of `struct symbols`: what the options named, and what was found for each module. */
#pragma once

#include "symbols/bounds.h"
#include "symbols/fetcher.h"
#include "symbols/jit_code.h"
#include "symbols/lines.h"
#include "symbols/listing.h"
#include "symbols/memory.h"

/* A --binary. It is an ELF file, a JIT map, a jitdump file or an APK. */
struct given_binary {
    char *path;
    u64 bias;
    u64 inode;
    struct build_id build_id;
    struct listing *jit_map;
    bool is_kernel; /* a vmlinux */
};

/* All that is kept of a jitted-*.so until more than its names and addresses are asked for. */
struct parked {
    u64 offset, size, address; /* of its code */
    bool has_lines;
};

struct variables {
    struct symtab table;
    u64 first_zeroed; /* the start of the first one that is not in the file */
};

/* Constant once `is_loaded`, apart from `bounds` and `variables`, and from `images` while it
 * `is_parked`. */
struct loaded_module {
    atomic_bool is_loaded;
    pthread_mutex_t lock; /* held while loading */
    struct module module;
    VEC(struct image *) images; /* several only for MODULE_BARE_USER */
    struct symtab table;
    const struct elf_file *kcore;
    struct listing *jit_map; /* if it was found, and not given */
    size_t overlaps;         /* lines of its JIT map that lie over earlier ones */
    struct jit_code *jit_code;
    _Atomic(struct bounds *) bounds; /* read when an offset first turns out to have no name */
    bool may_have_bounds;
    _Atomic(struct variables *) variables; /* read when one is first asked for */
    bool has_slide; /* of a kernel: it is known how far KASLR moved its vmlinux */
    atomic_bool is_parked;
    struct parked parked;
    enum symbol_source source;
    char *other_path;        /* of the source; NULL if it is the module's */
    bool is_explained;       /* by symbols_origin */
    char *suspect;           /* why the file at its path is hardly the recorded one */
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
    struct memory memory;        /* the other --binary files */
    const char *symfs, *vmlinux; /* NULL if not given */
    char *cache_directory;       /* NULL if there is none */
    struct listing *kallsyms, *guest_kallsyms;
    struct fetcher *fetcher; /* NULL without --debuginfod */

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

/* Unless the module has a better one already. */
void set_source(struct loaded_module *loaded, enum symbol_source source, const char *path);
/* Adds the image's functions to the module's. */
void list_image(struct loaded_module *loaded, const struct image *image);

static inline const char *source_path(const struct loaded_module *loaded)
{
    return loaded->other_path ? loaded->other_path : loaded->module.path;
}

/* The image that holds the place, and the link-time address there; or NULL. */
struct image *symbols_image(struct symbols *symbols, struct place place, u64 *address);

/* By build id if the recording has one, and otherwise by base name. Any vmlinux has the name of a
 * host's kernel. */
bool binary_is_module(const struct given_binary *binary, const struct module *module);
bool binary_has_name_of(const struct given_binary *binary, const struct module *module);

/* finder.c: paths to try, in order. */
struct candidates {
    VEC(char *) paths;
};

void candidates_free(struct candidates *candidates);
#define AUTO_CANDIDATES CLEANUP(candidates_free) struct candidates

/* Takes over `path`, which may be NULL. */
void propose(struct candidates *candidates, char *path);
/* A path of the recorded machine. This machine's file will do if the caller can verify it. */
void propose_rooted(struct candidates *candidates, const struct symbols *symbols, const char *path,
                    bool is_verified);

/* These record in `loaded` what they had to pass over. */
void note_unusable(struct loaded_module *loaded, const char *path, const struct error *error);
/* Closes the file and gives NULL if it has another build id. */
struct elf_file *if_recorded_build(struct loaded_module *loaded, struct elf_file *file);
/* For an APK or a jitdump file, which has no build id of its own. */
bool may_be_recorded_file(const struct symbols *symbols, struct loaded_module *loaded,
                          const char *path);
struct elf_file *try_module_file(struct loaded_module *loaded, const char *path);
struct elf_file *find_module_file(const struct symbols *symbols, struct loaded_module *loaded);
/* NULL without --debuginfod. */
struct elf_file *fetch_module_file(const struct symbols *symbols, struct loaded_module *loaded);
/* Both take over `file`, and find its debug files. */
struct image *open_image(const struct symbols *symbols, struct loaded_module *loaded,
                         struct elf_file *file);
struct image *add_image(const struct symbols *symbols, struct loaded_module *loaded,
                        struct elf_file *file);
/* Where perf's cache would keep the module's file called `name`. NULL if it could not. */
char *cache_path(const struct symbols *symbols, const struct build_id *id, const char *name);

/* jit.c */
bool jit_map_exists(const struct symbols *symbols, const struct module *module);
bool is_map_of(const struct symbols *symbols, const struct given_binary *binary,
               const struct module *module);
void load_jit_map(const struct symbols *symbols, struct loaded_module *loaded);
void load_jitdump(const struct symbols *symbols, struct loaded_module *loaded);
bool is_jitted_path(const char *path);
/* Lists the file's functions and closes it, for there may be 100,000. It must have one segment. */
void park_jitted(struct loaded_module *loaded, struct elf_file *file);
void unpark_jitted(const struct symbols *symbols, struct loaded_module *loaded);

/* apk.c */
bool is_apk_path(const char *path);
bool binary_is_archive_of(const struct given_binary *binary, const struct module *module);
void load_apk(const struct symbols *symbols, struct loaded_module *loaded);

/* kernel.c */
bool is_vmlinux(const struct elf_file *file);
void load_kernel(struct symbols *symbols, struct loaded_module *loaded);
void load_kernel_module(struct symbols *symbols, struct loaded_module *loaded);

/* options.c */
bool read_symbol_options(struct symbols *symbols, const struct settings *settings,
                         struct error *error);
