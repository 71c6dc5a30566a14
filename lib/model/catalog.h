/*
 * The events and modules of all inputs of a run, numbered, so that several files add up and views
 * can aggregate on integers. It grows only on one thread, while a recording is being opened or
 * between the batches of a pipe.
 */
#pragma once

#include "base/error.h"
#include "base/pool.h"
#include "base/vec.h"
#include "model/place.h"

/* Views pack two modules and an event into one word. */
enum {
    MAX_EVENTS = 1 << 14,
    MAX_MODULES = 1 << 24,
    MAX_BUILD_ID = 20
};

/* Older files pad an id with zeros and do not give its size, so `bytes` is always padded. */
struct build_id {
    u8 bytes[MAX_BUILD_ID];
    u8 size; /* 0 if there is none */
};

enum module_kind {
    MODULE_KIND_NONE,          /* no file and no symbols; offsets are addresses */
    MODULE_KIND_FILE,          /* offsets are file offsets; [vdso] is one of these */
    MODULE_KIND_JIT,           /* anonymous code, named /tmp/perf-PID.map; offsets are addresses */
    MODULE_KIND_KERNEL,        /* offsets are run-time addresses */
    MODULE_KIND_KERNEL_MODULE, /* offsets count from `address` */
};

struct stored_symbol {
    u64 start, size;
    const char *name;
};

/* Symbols that the recording itself holds. Equal lists have equal pointers. */
struct stored_symbols {
    const struct stored_symbol *list;
    size_t count;
    u64 bias; /* from their starts to the module's offsets */
};

struct module {
    const char *path; /* as recorded */
    enum module_kind kind;
    bool is_guest;
    struct build_id build_id;
    /* A kernel: where the symbol `anchor` (such as _text) was at run time, or 0 if not recorded.
     * A kernel module: where it was loaded. JIT code: where its lowest mapping starts. */
    u64 address;
    u64 size; /* from there: of all the JIT code, or of a kernel module that is one function */
    const char *anchor;
    u64 kernel_address; /* where the host's kernel had `anchor`, or 0 */
    /* The folder with the kcore, kallsyms and modules that `perf record --kcore` saved, or NULL. */
    const char *kcore_directory;
    struct stored_symbols stored;
    u64 code_offset;  /* of a file: where its first executable mapping starts in it, or 0 */
    u64 inode;        /* of a file that was mapped without a build id; else 0 */
    u32 generation;   /* of the inode, or 0 */
    bool is_replaced; /* another file had its path later in the recording */
    bool is_newcomer; /* a pipe had given out samples of another file with its path */
    bool is_outdated; /* this machine's file at its path has another inode, or a later date */
    bool is_local;    /* recorded on a host with this one's name and kernel release */
    i64 recorded_by;  /* the date of the recording's file in seconds, or 0 */
    u32 namesake;     /* set by the catalog: the first module with this path */
};

/* The kernels that have a build id. */
struct kernel_builds {
    u32 first; /* a module's number, or 0 */
    bool are_several;
};

/*
 * Corrections change which rows a recording gives. A saved report says under which revision of the
 * rules it was made, and a recording that is compared with it is read under the same.
 */
enum revision {
    /* Call chains as recorded, every machine like x86-64, and paths that end only at a backward
     * range. One module for a path, with no regard to inodes, huge pages or jitdump files. Names
     * only from ELF symbol tables, kallsyms and JIT maps, and none from this machine's kernel
     * without a build id; only C++ and Rust demangled; a row for each address that has no name. */
    REVISION_FIRST = 1,
    REVISION_CURRENT,
};

struct catalog {
    enum revision revision;
    struct pool strings;
    VEC(struct module) modules;
    VEC(const char *) events;
    /* By event: the first of those whose counters are read together with its own, or itself. */
    VEC(u32) event_groups;
    struct hashmap module_numbers, event_numbers, first_with_path;
    /* One kernel is one module however it was relocated; its `address` is the first boot's. */
    bool joins_boots;
    bool parts_inodes; /* each inode is a module, even if it is not known to have been replaced */
    struct kernel_builds kernel_builds[2]; /* of hosts, and of guests */
};

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);

/* Both return the existing number for something seen before, and fail only at the limits. */
bool catalog_add_event(struct catalog *catalog, const char *name, u32 *event, struct error *error);
bool catalog_add_module(struct catalog *catalog, const struct module *module, u32 *number,
                        struct error *error);

/* A sample of `sampler` read the counter of `event`. */
void catalog_join_events(struct catalog *catalog, u32 event, u32 sampler);

/* The pointer lasts until the catalog grows. */
static inline const struct module *catalog_module(const struct catalog *catalog, u32 number)
{
    return &catalog->modules.items[number];
}

static inline bool is_first_revision(const struct catalog *catalog)
{
    return catalog->revision == REVISION_FIRST;
}

/* overlayfs tells its layers apart in the high bits, which mappings do not have. */
static inline bool same_inode(u64 a, u64 b)
{
    return (u32)a == (u32)b;
}

static inline bool module_is_kernel(const struct module *module)
{
    return module->kind == MODULE_KIND_KERNEL || module->kind == MODULE_KIND_KERNEL_MODULE;
}

/* Longer ids are cut to MAX_BUILD_ID, as perf cuts them. All zeros is no id. */
struct build_id build_id_from(struct span bytes);

static inline bool build_ids_equal(const struct build_id *a, const struct build_id *b)
{
    return !memcmp(a->bytes, b->bytes, MAX_BUILD_ID);
}
