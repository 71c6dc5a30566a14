#include "model/catalog.h"

struct catalog *catalog_new(void)
{
    static const struct module unknown[FIRST_NAMED_MODULE] = {
        [MODULE_UNKNOWN] = {.path = "[unknown]"},
        [MODULE_BARE_USER] = {.path = "[unknown]"},
        [MODULE_BARE_KERNEL] = {.path = "[unknown]", .kind = MODULE_KIND_KERNEL},
        [MODULE_BARE_GUEST_KERNEL] = {"[unknown]", MODULE_KIND_KERNEL, .is_guest = true},
    };
    struct catalog *catalog = NEW(struct catalog);
    catalog->revision = REVISION_CURRENT;
    hashmap_init(&catalog->module_numbers, 6, 1);
    hashmap_init(&catalog->event_numbers, 1, 1);
    hashmap_init(&catalog->first_with_path, 1, 1);
    for (size_t i = 0; i < ARRAY_SIZE(unknown); i++)
        vec_push(&catalog->modules, unknown[i]);
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    pool_free(&catalog->strings);
    vec_free(&catalog->modules);
    vec_free(&catalog->events);
    vec_free(&catalog->event_groups);
    hashmap_free(&catalog->module_numbers);
    hashmap_free(&catalog->event_numbers);
    hashmap_free(&catalog->first_with_path);
    free(catalog);
}

static const char *keep(struct catalog *catalog, const char *text)
{
    return text ? pool_intern(&catalog->strings, span_of(text)) : NULL;
}

bool catalog_add_event(struct catalog *catalog, const char *name, u32 *event, struct error *error)
{
    name = keep(catalog, name);
    u64 *successor = hashmap_put(&catalog->event_numbers, &(u64){(uintptr_t)name});
    if (!*successor) {
        if (catalog->events.count == MAX_EVENTS)
            return fail(error, "more than %d events, which is the limit", MAX_EVENTS);
        vec_push(&catalog->event_groups, (u32)catalog->events.count);
        vec_push(&catalog->events, name);
        *successor = catalog->events.count;
    }
    *event = (u32)*successor - 1;
    return true;
}

void catalog_join_events(struct catalog *catalog, u32 event, u32 sampler)
{
    u32 a = catalog->event_groups.items[event], b = catalog->event_groups.items[sampler];
    for (size_t i = 0; a != b && i < catalog->event_groups.count; i++)
        if (catalog->event_groups.items[i] == MAX(a, b))
            catalog->event_groups.items[i] = MIN(a, b);
}

static void count_kernel_build(struct catalog *catalog, const struct module *kernel, u32 number)
{
    struct kernel_builds *builds = &catalog->kernel_builds[kernel->is_guest];
    builds->first = builds->first ? builds->first : number;
    builds->are_several |=
        !build_ids_equal(&kernel->build_id, &catalog_module(catalog, builds->first)->build_id);
}

/* What tells modules apart beside their path and build id. */
static u64 instance_of(const struct catalog *catalog, const struct module *module)
{
    if (module->is_replaced || module->is_newcomer || catalog->parts_inodes)
        return (u64)module->generation << 32 | (u32)module->inode;
    /* Another recording may be of the file that is there now. No pointer has the top bit. */
    if (module->is_outdated)
        return BIT(63) | (u32)module->inode;
    /* Each recording stores only the symbols that it had samples in. */
    return (uintptr_t)module->stored.list;
}

/* Only these depend on what is running here, and another machine's must not share their names. */
static bool may_be_running(const struct module *module)
{
    return module->is_local && !module->build_id.size &&
           (module_is_kernel(module) || *module->path == '[');
}

static void widen(struct module *known, const struct module *again)
{
    if (known->kind == MODULE_KIND_JIT && known->size && again->size) {
        u64 end = MAX(known->address + known->size, again->address + again->size);
        known->address = MIN(known->address, again->address);
        known->size = end - known->address;
    } else {
        known->size = MAX(known->size, again->size);
    }
}

struct module_key {
    u64 words[6];
};

/* Its strings must be the catalog's. */
static struct module_key key_of(const struct catalog *catalog, const struct module *module)
{
    /* A kernel's offsets are addresses, which mean something else after each boot. */
    u64 boot = module->kind == MODULE_KIND_KERNEL ? module->address : 0;
    if (boot && catalog->joins_boots && !module->kcore_directory)
        boot = (uintptr_t)module->anchor;
    struct module_key key = {{(uintptr_t)module->path, boot, instance_of(catalog, module)}};
    u8 identity[24] = {(u8)module->kind, module->is_guest, module->is_replaced,
                       may_be_running(module)};
    memcpy(identity + 4, module->build_id.bytes, MAX_BUILD_ID);
    memcpy(key.words + 3, identity, sizeof identity);
    return key;
}

/* Most files are alone with their path, and 100,000 of them should not each cost a long key. */
static u64 *number_slot(struct catalog *catalog, const struct module *module, u64 *first)
{
    struct module_key key = key_of(catalog, module);
    struct module_key first_key =
        *first ? key_of(catalog, catalog_module(catalog, (u32)*first)) : key;
    if (module->kind == MODULE_KIND_FILE && !memcmp(&key, &first_key, sizeof key))
        return first;
    return hashmap_put(&catalog->module_numbers, key.words);
}

bool catalog_add_module(struct catalog *catalog, const struct module *module, u32 *number,
                        struct error *error)
{
    struct module kept = *module;
    kept.path = keep(catalog, module->path);
    kept.anchor = keep(catalog, module->anchor);
    kept.kcore_directory = keep(catalog, module->kcore_directory);
    u64 *first = hashmap_put(&catalog->first_with_path, &(u64){(uintptr_t)kept.path});
    u64 *known = number_slot(catalog, &kept, first);
    if (!*known) {
        if (catalog->modules.count == MAX_MODULES)
            return fail(error, "more than %d mapped files, which is the limit", MAX_MODULES);
        *known = catalog->modules.count;
        *first = *first ? *first : *known;
        kept.namesake = (u32)*first;
        vec_push(&catalog->modules, kept);
        if (kept.kind == MODULE_KIND_KERNEL && kept.build_id.size)
            count_kernel_build(catalog, &kept, (u32)*known);
    }
    *number = (u32)*known;
    widen(&catalog->modules.items[*number], &kept);
    return true;
}

struct build_id build_id_from(struct span bytes)
{
    struct build_id id = {0};
    size_t size = MIN(bytes.size, MAX_BUILD_ID);
    for (size_t i = 0; i < size; i++) {
        id.bytes[i] = bytes.data[i];
        if (bytes.data[i])
            id.size = (u8)size;
    }
    return id;
}
