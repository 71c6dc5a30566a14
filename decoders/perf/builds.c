/*
 * Which build each mapping was. Mappings tell files apart by a build id or by an inode, while the
 * header lists build ids by path, as perf found them when the recording ended. So of the files that
 * had one path, only the one that was there last may take the listed id.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "decoders/perf/perf.h"
#include "model/machine.h"

/* Of one path, whose pooled pointer is the key. */
struct path_key {
    const char *path;
    u64 is_guest;
};

struct path_builds {
    struct build_id listed, mapped;
    bool lists_several, maps_several;
    u32 current; /* a provisional module that has an inode, or 0 */
    bool has_rivals, has_late_rivals;
};

struct builds {
    struct perf_data *perf;
    MAP(struct path_key, struct path_builds) paths;
    bool is_local;
    i64 written;
    u64 began, ended;  /* when the recording's file was made and last written, in ns; or 0 */
    u32 kernel;        /* the host's, as a provisional module; or 0 */
    size_t listed_ids; /* that have been taken in */
    VEC(struct place) origins; /* by provisional module, of those that have been settled */
};

static struct path_builds *builds_of(struct builds *builds, const char *path, bool is_guest)
{
    return map_put(&builds->paths, {perf_keep_path(builds->perf, span_of(path)), is_guest});
}

static bool fact_is(const struct recording *recording, const char *key, const char *text)
{
    vec_each (fact, &recording->facts)
        if (!strcmp(fact->key, key))
            return fact->text && !strcmp(fact->text, text);
    return false;
}

static u64 nanoseconds(i64 seconds, i64 fraction)
{
    return (u64)seconds * 1000000000 + (u64)fraction;
}

static void look_at_this_machine(struct builds *builds)
{
    const struct recording *recording = builds->perf->recording;
    struct utsname machine;
    struct statx status;
    builds->is_local = !uname(&machine) && fact_is(recording, "host", machine.nodename) &&
                       fact_is(recording, "kernel", machine.release);
    if (!strcmp(recording->input.path, "-") ||
        statx(AT_FDCWD, recording->input.path, 0, STATX_BASIC_STATS | STATX_BTIME, &status) ||
        !S_ISREG(status.stx_mode))
        return;
    builds->written = status.stx_mtime.tv_sec;
    if (status.stx_mask & STATX_BTIME) {
        builds->began = nanoseconds(status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
        builds->ended = nanoseconds(status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec);
    }
}

/* If perf found a vmlinux, it lists the kernel's id under that file's path. */
static bool lists_kernel(const struct listed_build_id *entry)
{
    return is_kernel_mode(entry->mode) && (names_kernel(span_of(entry->path)) ||
                                           (entry->path[0] != '[' && !strstr(entry->path, ".ko") &&
                                            strncmp(entry->path, "bpf_", 4) != 0));
}

static void index_listed_ids(struct builds *builds)
{
    while (builds->listed_ids < builds->perf->build_ids.count) {
        const struct listed_build_id *entry = &builds->perf->build_ids.items[builds->listed_ids++];
        bool is_guest = mode_is_guest(entry->mode);
        struct path_builds *own = builds_of(builds, entry->path, is_guest);
        own->lists_several |= own->listed.size && !build_ids_equal(&own->listed, &entry->id);
        own->listed = entry->id;
        struct path_builds *kernel =
            lists_kernel(entry) ? builds_of(builds, kernel_name(is_guest), is_guest) : NULL;
        if (kernel && !kernel->listed.size)
            kernel->listed = entry->id;
    }
}

/* A file system may give a new file the inode of a deleted one, but not its generation. */
static bool may_be_one_file(const struct module *a, const struct module *b)
{
    return same_inode(a->inode, b->inode) &&
           (!a->generation || !b->generation || a->generation == b->generation);
}

static bool is_at_its_path(const struct builds *builds, const struct module *module)
{
    struct stat status;
    return builds->is_local && !stat(module->path, &status) &&
           same_inode(status.st_ino, module->inode);
}

/* This machine's file system knows best, since a container's file has the same path as its own. */
static bool is_more_current(const struct builds *builds, u32 number, u32 rival)
{
    const struct perf_data *perf = builds->perf;
    bool is_there = is_at_its_path(builds, catalog_module(perf->mapped, number));
    if (is_there != is_at_its_path(builds, catalog_module(perf->mapped, rival)))
        return is_there;
    return perf->facts.items[number].last_moment >= perf->facts.items[rival].last_moment;
}

static void index_mapped_module(struct builds *builds, u32 number)
{
    const struct catalog *mapped = builds->perf->mapped;
    const struct module *module = catalog_module(mapped, number);
    struct path_builds *path = builds_of(builds, module->path, module->is_guest);
    if (module->kind == MODULE_KIND_KERNEL && !module->is_guest)
        builds->kernel = number;
    if (module->build_id.size) {
        path->maps_several |=
            path->mapped.size && !build_ids_equal(&path->mapped, &module->build_id);
        path->mapped = module->build_id;
    }
    if (!module->inode)
        return;
    bool is_rival =
        path->current && !may_be_one_file(module, catalog_module(mapped, path->current));
    path->has_rivals |= is_rival;
    if (is_rival && path->current < builds->origins.count) {
        /* The other was taken for the file at this path, and may have its symbols by now. */
        path->has_late_rivals = true;
        builds->perf->late_records++;
    }
    if (!path->current || is_more_current(builds, number, path->current))
        path->current = number;
}

/* perf then lists the id of the new file, although that may never have been mapped. */
static bool was_replaced_meanwhile(const struct builds *builds, const struct module *module)
{
    struct stat status;
    if (!builds->is_local || module->is_guest || stat(module->path, &status) ||
        same_inode(status.st_ino, module->inode))
        return false;
    u64 changed = nanoseconds(status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    return builds->began < changed && changed < builds->ended;
}

static void identify(struct builds *builds, struct module *module)
{
    const struct path_builds *path = builds_of(builds, module->path, module->is_guest);
    if (module->build_id.size)
        return;
    module->is_newcomer = path->has_late_rivals;
    module->is_replaced =
        module->inode &&
        (!may_be_one_file(module, catalog_module(builds->perf->mapped, path->current)) ||
         (path->listed.size && was_replaced_meanwhile(builds, module)));
    if (module->is_replaced || (path->has_rivals && path->lists_several))
        return;
    if (path->listed.size)
        module->build_id = path->listed;
    else if (!path->maps_several && !is_first_revision(builds->perf->recording->catalog))
        module->build_id = path->mapped;
}

static bool is_outdated(const struct module *module)
{
    struct stat status;
    if (!module->is_local || module->build_id.size || !module->inode || stat(module->path, &status))
        return false;
    return !same_inode(status.st_ino, module->inode) ||
           (module->recorded_by && status.st_mtim.tv_sec > module->recorded_by);
}

static void tie_to_this_machine(const struct builds *builds, struct module *module,
                                const struct mapping_facts *facts)
{
    /* A 32-bit process has a vDSO of its own, which is not the one that this program has. */
    bool is_other_vdso = !strcmp(module->path, "[vdso]") && facts->has_low_address;
    module->is_local = builds->is_local && !module->is_guest && !is_other_vdso;
    module->recorded_by = builds->written;
    module->is_outdated = is_outdated(module);
    if (builds->kernel && !module->is_guest) {
        const struct module *kernel = catalog_module(builds->perf->mapped, builds->kernel);
        module->kernel_address = kernel->address;
        module->anchor = module->anchor ? module->anchor : kernel->anchor;
    }
}

static void list_identified_files(struct perf_data *perf)
{
    struct recording *recording = perf->recording;
    vec_each (entry, &perf->build_ids)
        vec_push(&recording->identified_files, (struct identified_file){entry->path, entry->id});
    if (perf->build_ids.count)
        return;
    vec_each (module, &perf->mapped->modules)
        if (module->build_id.size)
            vec_push(&recording->identified_files,
                     (struct identified_file){perf_keep_path(perf, span_of(module->path)),
                                              module->build_id});
}

static bool add_modules(struct builds *builds, struct error *error)
{
    struct perf_data *perf = builds->perf;
    struct catalog *catalog = perf->recording->catalog;
    for (size_t i = builds->origins.count; i < perf->mapped->modules.count; i++) {
        struct module module = perf->mapped->modules.items[i];
        identify(builds, &module);
        if (module.kind == MODULE_KIND_FILE)
            module.code_offset = perf->facts.items[i].code_offset;
        if (!is_first_revision(catalog)) {
            tie_to_this_machine(builds, &module, &perf->facts.items[i]);
            attach_stored_symbols(perf, &module, &perf->facts.items[i]);
        }
        struct place origin = {0};
        if (!catalog_add_module(catalog, &module, &origin.module, error))
            return false;
        if (module.kind == MODULE_KIND_KERNEL)
            origin.offset = catalog_module(catalog, origin.module)->address - module.address;
        vec_push(&builds->origins, origin);
    }
    return true;
}

static struct builds *builds_new(struct perf_data *perf)
{
    struct builds *builds = NEW(struct builds);
    builds->perf = perf;
    if (perf->wants_symbols)
        look_at_this_machine(builds);
    while (builds->origins.count < FIRST_NAMED_MODULE)
        vec_push(&builds->origins, (struct place){0});
    return builds;
}

void builds_free(struct builds *builds)
{
    if (!builds)
        return;
    map_free(&builds->paths);
    vec_free(&builds->origins);
    free(builds);
}

bool settle_mappings(struct perf_data *perf, struct error *error)
{
    struct builds *builds = perf->builds = perf->builds ? perf->builds : builds_new(perf);
    index_listed_ids(builds);
    for (size_t i = builds->origins.count; i < perf->mapped->modules.count; i++)
        index_mapped_module(builds, (u32)i);
    if (!add_modules(builds, error))
        return false;
    tasks_renumber_modules(&perf->recording->tasks, builds->origins.items,
                           machine_for(perf->recording->machine)->kernel_start);
    return true;
}

void finish_mappings(struct perf_data *perf)
{
    map_generated_code(perf, perf->builds->origins.items);
    list_identified_files(perf);
    builds_free(perf->builds);
    catalog_free(perf->mapped);
    perf->builds = NULL;
    perf->mapped = NULL;
    vec_free(&perf->facts);
    vec_free(&perf->build_ids);
}
