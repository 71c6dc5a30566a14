#include "export/pprof_mappings.h"

#include "model/jitdump.h"
#include "symbols/code_file.h"

/* Moved files each get a slot, above all user addresses and below the kernel's. */
#define FIRST_SLOT BIT(56)
#define SLOT_SIZE BIT(36)

struct extent {
    u64 start, end;
};

static void count_samples(struct pprof_mappings *mappings, const struct stack_tree *tree)
{
    vec_each (node, &tree->nodes) {
        if (!node->depth || node->function.kind == FUNCTION_TRUNCATED)
            continue;
        struct place place = function_place(node->function);
        if (!mappings->ids[place.module]) {
            vec_push(&mappings->list, (struct pprof_mapping){place.module, .lowest = UINT64_MAX});
            mappings->ids[place.module] = (u32)mappings->list.count;
        }
        struct pprof_mapping *mapping = &mappings->list.items[mappings->ids[place.module] - 1];
        mapping->samples += node->total.samples;
        mapping->lowest = MIN(mapping->lowest, place.offset);
        mapping->highest = MAX(mapping->highest, place.offset);
    }
}

static bool is_given(const struct settings *settings, const char *path)
{
    size_t position = 0;
    for (const char *given; path && (given = settings_next(settings, "binary", &position));)
        if (!strcmp(given, path))
            return true;
    return false;
}

static void identify(struct pprof_mapping *mapping, struct symbols *symbols,
                     const struct settings *settings)
{
    const struct module *module = catalog_module(symbols_catalog(symbols), mapping->module);
    const char *path =
        symbols_code_file(symbols, (struct place){mapping->module, mapping->lowest}).path;
    mapping->found_path = path && !is_jitdump_path(path) ? path : NULL;
    mapping->is_given = is_given(settings, mapping->found_path);
    mapping->is_program = module->kind == MODULE_KIND_FILE && *module->path != '[' &&
                          !strstr(path_basename(module->path), ".so");
}

static int compare_mappings(const void *first, const void *second)
{
    const struct pprof_mapping *a = first, *b = second;
    if (a->is_given != b->is_given)
        return COMPARE(b->is_given, a->is_given);
    if (a->is_program != b->is_program)
        return COMPARE(b->is_program, a->is_program);
    return a->samples != b->samples ? COMPARE(b->samples, a->samples)
                                    : COMPARE(a->module, b->module);
}

/* The link-time addresses of the segment that holds the offset. */
static bool find_segment(struct symbols *symbols, u32 module, u64 offset, struct extent *extent)
{
    struct code_reader code = symbols_code_reader(symbols);
    struct span bytes;
    u64 start;
    if (!code.read(code.context, (struct place){module, offset}, &bytes, &start) ||
        !symbols_address(symbols, (struct place){module, start}, &extent->start))
        return false;
    extent->end = add_saturating(extent->start, bytes.size);
    return true;
}

/* `taken` spans all files that have kept their link-time addresses so far. */
static bool take_linked_addresses(const struct pprof_mapping *mapping, struct symbols *symbols,
                                  struct extent *taken)
{
    struct extent own, last;
    if (!mapping->found_path || !find_segment(symbols, mapping->module, mapping->lowest, &own))
        return false;
    if (find_segment(symbols, mapping->module, mapping->highest, &last))
        own.end = MAX(own.end, last.end);
    if (own.start < taken->end && taken->start < own.end)
        return false;
    *taken = (struct extent){MIN(taken->start, own.start), MAX(taken->end, own.end)};
    return true;
}

/* As the process had it mapped, so that pprof can still find its symbols by itself. */
static void move(struct pprof_mapping *mapping, const struct module *module, u64 slot)
{
    mapping->is_moved = true;
    mapping->offset = MIN(module->code_offset, mapping->lowest);
    mapping->start = FIRST_SLOT + slot * SLOT_SIZE + mapping->offset;
    mapping->limit = FIRST_SLOT + (slot + 1) * SLOT_SIZE;
}

void pprof_mappings_make(struct pprof_mappings *mappings, const struct stack_tree *tree,
                         struct symbols *symbols, const struct settings *settings)
{
    const struct catalog *catalog = symbols_catalog(symbols);
    mappings->ids = xcalloc(catalog->modules.count, sizeof *mappings->ids);
    count_samples(mappings, tree);
    vec_each (mapping, &mappings->list)
        identify(mapping, symbols, settings);
    vec_sort(&mappings->list, compare_mappings);
    struct extent taken = {UINT64_MAX, 0};
    for (u32 i = 0; i < mappings->list.count; i++) {
        struct pprof_mapping *mapping = &mappings->list.items[i];
        const struct module *module = catalog_module(catalog, mapping->module);
        mappings->ids[mapping->module] = i + 1;
        /* To pprof, a mapping of the whole address space has addresses that need no adjusting. */
        mapping->limit = UINT64_MAX;
        if (module->kind == MODULE_KIND_KERNEL_MODULE ||
            (module->kind == MODULE_KIND_FILE && !take_linked_addresses(mapping, symbols, &taken)))
            move(mapping, module, i);
    }
}

void pprof_mappings_free(struct pprof_mappings *mappings)
{
    vec_free(&mappings->list);
    free(mappings->ids);
}

u64 pprof_address(const struct pprof_mapping *mapping, struct symbols *symbols, u64 offset)
{
    if (mapping->is_moved)
        return mapping->start + (offset - mapping->offset);
    u64 linked;
    return symbols_address(symbols, (struct place){mapping->module, offset}, &linked) ? linked
                                                                                      : offset;
}
