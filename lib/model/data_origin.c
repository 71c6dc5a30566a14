#include "model/data_origin.h"

/* Of the mappings and holes that can lie between a file's code and its variables. */
enum {
    MOST_STEPS = 10
};

/* lld puts constants before the code. All other variables lie behind it. */
static bool find_code(struct locator *locator, struct region from, bool is_upwards,
                      struct region *code)
{
    *code = from;
    for (int step = 0; step < MOST_STEPS; step++) {
        if (is_upwards ? code->end == UINT64_MAX : !code->start)
            return false;
        *code = *locate_region(locator, is_upwards ? code->end : code->start - 1);
        if (code->flags & REGION_FILE_CODE)
            return true;
    }
    return false;
}

/* perf often maps only the kernel's code. Its variables then lie in the hole behind that, and only
 * the mapping says how far KASLR moved them. */
static bool find_kernel(struct locator *locator, const struct catalog *catalog, struct region *code)
{
    if (code->module < FIRST_NAMED_MODULE && is_kernel_address(code->start - 1))
        *code = *locate_region(locator, code->start - 1);
    return catalog_module(catalog, code->module)->kind == MODULE_KIND_KERNEL;
}

static bool find_owner(struct locator *locator, const struct catalog *catalog, struct region region,
                       struct region *code)
{
    *code = region;
    if ((region.flags & REGION_FILE_CODE) || region.module == MODULE_BARE_USER)
        return true;
    if (is_kernel_address(region.start))
        return find_kernel(locator, catalog, code);
    if (catalog_module(catalog, region.module)->kind != MODULE_KIND_FILE)
        return find_code(locator, region, false, code);
    return (find_code(locator, region, false, code) && code->module == region.module) ||
           (find_code(locator, region, true, code) && code->module == region.module);
}

static bool is_called(const struct catalog *catalog, u32 module, const char *path)
{
    return !strcmp(catalog_module(catalog, module)->path, path);
}

/* Linux records the first piece of the heap as anonymous, and names it only when it grows. */
static u32 mapping_of(const struct locator *locator, const struct catalog *catalog,
                      struct region region)
{
    if (!is_called(catalog, region.module, "//anon"))
        return region.module;
    const struct tasks *tasks = locator->tasks;
    u64 last = history_at(&tasks->spaces, space_key(MODE_USER, locator->pid), UINT64_MAX, NULL);
    struct region later = {.end = UINT64_MAX};
    return layout_find(&tasks->layouts, (u32)last, region.start, &later) &&
                   is_called(catalog, later.module, "[heap]")
               ? later.module
               : region.module;
}

/* A fault that makes the stack grow is sampled before the new mapping is recorded. */
static u32 stack_above(struct locator *locator, const struct catalog *catalog, struct region region)
{
    u32 above = region.module == MODULE_UNKNOWN ? locate_region(locator, region.end)->module : 0;
    return is_called(catalog, above, "[stack]") ? above : 0;
}

const struct data_origin *find_data_origin(struct data_origins *origins, struct locator *locator,
                                           const struct catalog *catalog, u64 address)
{
    struct region region = *locate_region(locator, address);
    u64 hash = ((region.start >> 12) + locator->scope.user) * 0x9e3779b97f4a7c15;
    struct data_origin *origin = &origins->cache[(hash >> 56) % ARRAY_SIZE(origins->cache)];
    if (origin->layout != locator->scope.user || origin->pid != locator->pid ||
        memcmp(&origin->region, &region, sizeof region) != 0) {
        *origin = (struct data_origin){region, locator->scope.user, locator->pid,
                                       mapping_of(locator, catalog, region),
                                       stack_above(locator, catalog, region)};
        origin->has_owner = find_owner(locator, catalog, region, &origin->code);
    }
    return origin;
}
