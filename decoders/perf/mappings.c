/* From MMAP records to modules and regions. */
#include <elf.h>

#include "decoders/perf/perf.h"
#include "model/machine.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define GUEST_KERNEL_NAME "[guest.kernel.kallsyms]"

static bool is_kernel_mode(enum mode mode)
{
    return mode == MODE_KERNEL || mode == MODE_GUEST_KERNEL;
}

static bool names_kernel(struct span name)
{
    return span_starts_with(name, "[kernel.kallsyms") || span_starts_with(name, "[guest.kernel");
}

static bool is_anonymous(struct span name)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
                                           "[stack", "[heap]",    "[anon:"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (span_starts_with(name, prefixes[i]))
            return true;
    return !name.size;
}

/*
 * Old perf, simpleperf and a perf that may not see kernel addresses all let the kernel's mapping
 * start at or near 0, where it would swallow every stray user address.
 */
static void trim_kernel_region(u16 machine, u64 anchor, struct region *region)
{
    const u64 slack = 16 << 20;
    if (!region->end)
        region->end = UINT64_MAX;
    if (anchor < region->end && anchor > add_saturating(region->start, slack))
        region->start = anchor & -slack;
    else if (!region->start)
        region->start = machine_for(machine)->kernel_start;
}

static void describe_kernel_mapping(struct perf_data *perf, const struct task_change *map,
                                    struct module *module, struct region *region)
{
    module->kcore_directory = module->is_guest ? NULL : perf->kcore_directory;
    if (!names_kernel(map->name)) {
        module->kind = MODULE_KIND_KERNEL_MODULE;
        module->address = map->start;
        region->bias = -map->start;
        return;
    }
    /* The name goes on with the symbol whose address is given as the offset. */
    const char *bracket = strchr(module->path, ']');
    module->anchor = bracket && bracket[1] ? bracket + 1 : "_text";
    module->address = map->offset;
    module->kind = MODULE_KIND_KERNEL;
    module->path = module->is_guest ? GUEST_KERNEL_NAME : KERNEL_NAME;
    trim_kernel_region(perf->recording->machine, map->offset, region);
}

bool add_mapping(struct perf_data *perf, u64 moment, enum mode mode, const struct task_change *map,
                 struct error *error)
{
    /* The oldest files give no mode. */
    if (mode == MODE_UNKNOWN || mode == MODE_HYPERVISOR)
        mode = map->pid == -1 || names_kernel(map->name) ? MODE_KERNEL : MODE_USER;
    /* A recorder that may not see kernel addresses puts every module at 0. */
    if (is_kernel_mode(mode) && !map->start && !names_kernel(map->name))
        return true;
    struct module module = {perf_keep(perf, map->name), .is_guest = mode_is_guest(mode),
                            .build_id = build_id_from(map->build_id)};
    struct region region = {map->start, add_saturating(map->start, map->size)};
    AUTO_FREE char *jit_map = NULL;
    if (is_kernel_mode(mode)) {
        describe_kernel_mapping(perf, map, &module, &region);
    } else if (!is_anonymous(map->name)) {
        module.kind = MODULE_KIND_FILE;
        region.bias = (span_equals(map->name, "[vdso]") ? 0 : map->offset) - map->start;
    } else if (!map->is_data) {
        module.kind = MODULE_KIND_JIT;
        jit_map = xasprintf("/tmp/perf-%d.map", map->pid);
        module.path = jit_map;
    }
    if (!catalog_add_module(perf->mapped, &module, &region.module, error))
        return false;
    i32 pid = mode == MODE_GUEST_KERNEL && map->pid == -1 ? 0 : map->pid;
    tasks_map(&perf->recording->tasks, moment, mode, pid, region);
    return true;
}

/* If perf found a vmlinux, it lists the kernel's id under that file's path. */
static bool lists_kernel(const struct listed_build_id *entry)
{
    return is_kernel_mode(entry->mode) && (names_kernel(span_of(entry->path)) ||
                                           (entry->path[0] != '[' && !strstr(entry->path, ".ko") &&
                                            strncmp(entry->path, "bpf_", 4) != 0));
}

/* Keys: the pooled path, and whether it is a guest's. Values: the entry. */
static void index_build_ids(struct perf_data *perf, struct hashmap *by_path)
{
    hashmap_init(by_path, 2, 1);
    vec_each (entry, &perf->build_ids) {
        bool is_guest = mode_is_guest(entry->mode);
        const char *kernel = perf_keep(perf, span_of(is_guest ? GUEST_KERNEL_NAME : KERNEL_NAME));
        u64 *own = hashmap_put(by_path, (u64[]){(uintptr_t)entry->path, is_guest});
        *own = (uintptr_t)entry;
        u64 *alias =
            lists_kernel(entry) ? hashmap_put(by_path, (u64[]){(uintptr_t)kernel, is_guest}) : NULL;
        if (alias && !*alias)
            *alias = (uintptr_t)entry;
    }
}

static void list_identified_files(struct perf_data *perf)
{
    struct recording *recording = perf->recording;
    vec_each (entry, &perf->build_ids) {
        const char *path = pool_intern(&recording->catalog->strings, span_of(entry->path));
        vec_push(&recording->identified_files, (struct identified_file){path, entry->id});
    }
    if (perf->build_ids.count)
        return;
    vec_each (module, &perf->mapped->modules) {
        const char *path = pool_intern(&recording->catalog->strings, span_of(module->path));
        if (module->build_id.size)
            vec_push(&recording->identified_files,
                     (struct identified_file){path, module->build_id});
    }
}

bool finish_mappings(struct perf_data *perf, struct error *error)
{
    CLEANUP(hashmap_free) struct hashmap by_path;
    index_build_ids(perf, &by_path);
    struct catalog *catalog = perf->recording->catalog;
    AUTO_FREE struct place *origins = xcalloc(perf->mapped->modules.count, sizeof *origins);
    for (size_t i = FIRST_NAMED_MODULE; i < perf->mapped->modules.count; i++) {
        struct module module = perf->mapped->modules.items[i];
        const u64 key[2] = {(uintptr_t)perf_keep(perf, span_of(module.path)), module.is_guest};
        const u64 *listed = hashmap_get(&by_path, key);
        if (listed && !module.build_id.size)
            module.build_id = ((const struct listed_build_id *)(uintptr_t)*listed)->id;
        if (!catalog_add_module(catalog, &module, &origins[i].module, error))
            return false;
        if (module.kind == MODULE_KIND_KERNEL)
            origins[i].offset =
                catalog_module(catalog, origins[i].module)->address - module.address;
    }
    tasks_renumber_modules(&perf->recording->tasks, origins);
    list_identified_files(perf);
    return true;
}
