/* From MMAP records to modules and regions. */
#include <elf.h>

#include "decoders/perf/perf.h"
#include "model/jitdump.h"

enum {
    /* simpleperf's mark on a mapping of generated code, whose offset means nothing. */
    PROTECTION_JIT_FILE = 0x4000
};

bool names_kernel(struct span name)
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
 * start at or near 0, where it would swallow every stray user address. One that still starts at 0
 * is trimmed by tasks_renumber_modules, since a feed names its machine only at its end.
 */
static void trim_kernel_region(u64 anchor, struct region *region)
{
    const u64 slack = 16 << 20;
    if (!region->end)
        region->end = UINT64_MAX;
    if (anchor < region->end && anchor > add_saturating(region->start, slack))
        region->start = anchor & -slack;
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
    module->path = kernel_name(module->is_guest);
    trim_kernel_region(map->offset, region);
}

/* Compilers that map their code twice use a memfd. One with a build id is a program, though. */
static bool is_generated(const struct task_change *map)
{
    return span_starts_with(map->name, "/memfd:") && !map->is_data && !map->build_id.size;
}

static u32 flags_of(const struct task_change *map, const struct module *module)
{
    bool is_huge = span_starts_with(map->name, "/anon_hugepage") ||
                   !((map->start | map->size) % HUGE_PAGE_SIZE);
    u32 flags = map->is_data ? REGION_DATA : 0;
    if (module->kind == MODULE_KIND_FILE)
        return flags ? flags : REGION_FILE_CODE;
    return is_huge ? flags | REGION_HUGE : flags;
}

static bool is_by_address(const struct perf_data *perf, const struct task_change *map)
{
    return (map->protection & PROTECTION_JIT_FILE) && !is_first_revision(perf->recording->catalog);
}

static void describe_user_mapping(struct perf_data *perf, const struct task_change *map,
                                  struct module *module, struct region *region)
{
    bool is_current = !is_first_revision(perf->recording->catalog);
    if (!is_anonymous(map->name) && !(is_current && is_generated(map))) {
        module->kind = MODULE_KIND_FILE;
        if (!is_by_address(perf, map))
            region->bias = (span_equals(map->name, "[vdso]") ? 0 : map->offset) - map->start;
        if (is_current && map->inode) {
            module->inode = map->inode;
            module->generation = (u32)map->generation;
        }
    } else if (!map->is_data) {
        AUTO_FREE char *jit_map = xasprintf("/tmp/perf-%d.map", map->pid);
        module->kind = MODULE_KIND_JIT;
        module->path = perf_keep_path(perf, span_of(jit_map));
        module->address = region->start;
        module->size = region->end - region->start;
    }
    if (is_current)
        region->flags = flags_of(map, module);
}

static void gather_facts(struct perf_data *perf, u64 moment, const struct task_change *map,
                         u32 module)
{
    while (perf->facts.count <= module)
        vec_push(&perf->facts, (struct mapping_facts){0});
    struct mapping_facts *facts = &perf->facts.items[module];
    facts->last_moment = MAX(facts->last_moment, moment);
    facts->has_low_address |= map->start <= UINT32_MAX;
    facts->is_by_address |= is_by_address(perf, map);
    if (!facts->has_code && !map->is_data)
        facts->code_offset = map->offset;
    facts->has_code |= !map->is_data;
}

static bool map_module(struct perf_data *perf, u64 moment, enum mode mode,
                       const struct task_change *map, struct module module, struct error *error)
{
    /* A recorder that may not see kernel addresses puts every module at 0. */
    if (is_kernel_mode(mode) && !map->start && !names_kernel(map->name))
        return true;
    module.path = perf_keep_path(perf, map->name);
    module.is_guest = mode_is_guest(mode);
    module.build_id = build_id_from(map->build_id);
    struct region region = {map->start, add_saturating(map->start, map->size)};
    (is_kernel_mode(mode) ? describe_kernel_mapping : describe_user_mapping)(perf, map, &module,
                                                                             &region);
    if (!catalog_add_module(perf->mapped, &module, &region.module, error))
        return false;
    gather_facts(perf, moment, map, region.module);
    if ((region.flags & REGION_FILE_CODE) && !module.is_guest && is_jitdump_path(module.path))
        vec_push(&perf->dumps, (struct mapped_dump){map->pid, region.module, moment});
    perf->was_injected |= !strncmp(path_basename(module.path), "jitted-", 7);
    i32 pid = mode == MODE_GUEST_KERNEL && map->pid == -1 ? 0 : map->pid;
    tasks_map(&perf->recording->tasks, moment, mode, pid, region);
    return true;
}

bool add_mapping(struct perf_data *perf, u64 moment, enum mode mode, const struct task_change *map,
                 struct error *error)
{
    /* The oldest files give no mode. */
    if (mode == MODE_UNKNOWN || mode == MODE_HYPERVISOR)
        mode = map->pid == -1 || names_kernel(map->name) ? MODE_KERNEL : MODE_USER;
    return map_module(perf, moment, mode, map, (struct module){0}, error);
}

bool add_kernel_function(struct perf_data *perf, u64 moment, const struct task_change *map,
                         struct error *error)
{
    struct module module = {.size = is_first_revision(perf->recording->catalog) ? 0 : map->size};
    return map_module(perf, moment, MODE_KERNEL, map, module, error);
}
