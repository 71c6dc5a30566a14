#include "base/cursor.h"
#include "symbols/store.h"

struct symbols *symbols_open(const struct settings *settings, const struct catalog *catalog,
                             struct error *error)
{
    struct symbols *symbols = NEW(struct symbols);
    symbols->catalog = catalog;
    symbols->is_disabled = settings_get(settings, "no-symbols");
    pthread_mutex_init(&symbols->lock, NULL);
    pthread_mutex_init(&symbols->source_paths.lock, NULL);
    if (symbols->is_disabled || read_symbol_options(symbols, settings, error))
        return symbols;
    symbols_close(symbols);
    return NULL;
}

void loaded_module_free(struct loaded_module *loaded)
{
    symtab_free(&loaded->table);
    vec_each (image, &loaded->images)
        image_free(*image);
    vec_free(&loaded->images);
    listing_free(loaded->jit_map);
    free(loaded->mismatch);
    free(loaded->unusable);
    pthread_mutex_destroy(&loaded->lock);
    free(loaded);
}

void symbols_close(struct symbols *symbols)
{
    if (!symbols)
        return;
    vec_each (loaded, &symbols->asked)
        loaded_module_free(*loaded);
    for (size_t i = 0; i < ARRAY_SIZE(symbols->pages); i++)
        free(symbols->pages[i]);
    vec_each (binary, &symbols->binaries) {
        free(binary->path);
        listing_free(binary->jit_map);
    }
    vec_each (file, &symbols->kernel_files) {
        free(file->path);
        free(file->failure);
        listing_free(file->kallsyms);
        elf_file_close(file->kcore);
    }
    vec_free(&symbols->asked);
    vec_free(&symbols->binaries);
    vec_free(&symbols->kernel_files);
    listing_free(symbols->kallsyms);
    listing_free(symbols->guest_kallsyms);
    pool_free(&symbols->source_paths.pool);
    pthread_mutex_destroy(&symbols->source_paths.lock);
    pthread_mutex_destroy(&symbols->lock);
    free(symbols->cache_directory);
    free(symbols);
}

static void load_bare_user(const struct symbols *symbols, struct loaded_module *loaded)
{
    vec_each (binary, &symbols->binaries) {
        struct elf_file *file = binary->jit_map ? NULL : try_module_file(loaded, binary->path);
        if (!file || file->type == ET_REL) {
            elf_file_close(file);
            continue;
        }
        struct image *image = add_image(symbols, loaded, file);
        image->by_address = true;
        image->bias = binary->bias;
        image_list_symbols(image, &loaded->table);
    }
}

static void load_jit(const struct symbols *symbols, struct loaded_module *loaded)
{
    const struct listing *map = find_jit_map(symbols, loaded);
    if (!map)
        return;
    loaded->is_found = true;
    vec_each (entry, &map->entries)
        symtab_add(&loaded->table, entry->symbol);
}

static void load_file(const struct symbols *symbols, struct loaded_module *loaded)
{
    struct elf_file *file = find_module_file(symbols, loaded);
    if (file)
        image_list_symbols(add_image(symbols, loaded, file), &loaded->table);
}

static void load(struct symbols *symbols, struct loaded_module *loaded, u32 number)
{
    switch (loaded->module.kind) {
    case MODULE_KIND_NONE:
        if (number == MODULE_BARE_USER)
            load_bare_user(symbols, loaded);
        break;
    case MODULE_KIND_FILE:
        load_file(symbols, loaded);
        break;
    case MODULE_KIND_JIT:
        load_jit(symbols, loaded);
        break;
    case MODULE_KIND_KERNEL:
        load_kernel(symbols, loaded);
        break;
    case MODULE_KIND_KERNEL_MODULE:
        load_kernel_module(symbols, loaded);
        break;
    }
    symtab_seal(&loaded->table);
}

struct loaded_module *loaded_module_new(const struct module *module)
{
    struct loaded_module *loaded = NEW(struct loaded_module);
    loaded->module = *module;
    pthread_mutex_init(&loaded->lock, NULL);
    return loaded;
}

static struct loaded_module *load_once(struct symbols *symbols, u32 number)
{
    pthread_mutex_lock(&symbols->lock);
    _Atomic(struct module_page *) *page = &symbols->pages[number / MODULES_PER_PAGE];
    if (!*page)
        *page = NEW(struct module_page);
    _Atomic(struct loaded_module *) *slot = &(*page)->modules[number % MODULES_PER_PAGE];
    if (!*slot) {
        *slot = loaded_module_new(catalog_module(symbols->catalog, number));
        vec_push(&symbols->asked, *slot);
    }
    pthread_mutex_unlock(&symbols->lock);

    struct loaded_module *loaded = *slot;
    pthread_mutex_lock(&loaded->lock);
    if (!loaded->is_loaded)
        load(symbols, loaded, number);
    loaded->is_loaded = true;
    pthread_mutex_unlock(&loaded->lock);
    return loaded;
}

struct loaded_module *symbols_module_if_asked(const struct symbols *symbols, u32 number)
{
    struct module_page *page = symbols->pages[number / MODULES_PER_PAGE];
    return page ? page->modules[number % MODULES_PER_PAGE] : NULL;
}

struct loaded_module *symbols_module(struct symbols *symbols, u32 number)
{
    if (symbols->is_disabled)
        return NULL;
    struct loaded_module *loaded = symbols_module_if_asked(symbols, number);
    return LIKELY(loaded && loaded->is_loaded) ? loaded : load_once(symbols, number);
}

struct image *symbols_image(struct symbols *symbols, struct place place, u64 *address)
{
    struct loaded_module *loaded = symbols_module(symbols, place.module);
    struct image *found = NULL;
    for (size_t i = 0; loaded && i < loaded->images.count; i++) {
        u64 linked;
        const struct segment *segment =
            image_address(loaded->images.items[i], place.offset, &linked);
        if (segment && (!found || segment->is_executable)) {
            found = loaded->images.items[i];
            *address = linked;
            if (segment->is_executable)
                break;
        }
    }
    return found;
}

const struct symbol *symbols_function(struct symbols *symbols, struct place place)
{
    struct loaded_module *loaded = symbols_module(symbols, place.module);
    return loaded ? symtab_find(&loaded->table, place.offset) : NULL;
}

bool symbols_are_found(struct symbols *symbols, u32 module)
{
    struct loaded_module *loaded = symbols_module(symbols, module);
    return loaded && (loaded->table.stretches.count || loaded->images.count);
}

const char *symbols_name(struct symbols *symbols, const struct symbol *symbol,
                         enum name_style style)
{
    return symbols->demangles ? symtab_demangled(symbol, style) : symbol->raw_name;
}

bool symbols_address(struct symbols *symbols, struct place place, u64 *address)
{
    return symbols_image(symbols, place, address);
}

size_t symbols_aliases(struct symbols *symbols, struct place start, const struct alias **first)
{
    struct loaded_module *loaded = symbols_module(symbols, start.module);
    return loaded ? symtab_aliases(&loaded->table, start.offset, first) : 0;
}

const struct catalog *symbols_catalog(const struct symbols *symbols)
{
    return symbols->catalog;
}

static bool read_kcore(const struct loaded_module *loaded, u64 offset, struct span *bytes,
                       u64 *start)
{
    u64 base = loaded->module.kind == MODULE_KIND_KERNEL_MODULE ? loaded->module.address : 0;
    const struct segment *segment = segment_at_address(loaded->kcore, base + offset);
    if (!segment || !segment->bytes.size || base + offset < base)
        return false;
    /* One segment holds all modules, and offsets cannot reach back before this one's start. */
    u64 before = base > segment->address ? base - segment->address : 0;
    *start = segment->address + before - base;
    return span_slice(segment->bytes, before, segment->bytes.size - before, bytes);
}

static bool read_code(void *context, struct place place, struct span *bytes, u64 *start)
{
    const struct loaded_module *loaded = symbols_module(context, place.module);
    if (loaded && loaded->kcore && read_kcore(loaded, place.offset, bytes, start))
        return true;
    u64 address;
    const struct image *image = symbols_image(context, place, &address);
    const struct segment *segment = image ? image_address(image, place.offset, &address) : NULL;
    if (!segment || !segment->is_executable || !segment->bytes.size)
        return false;
    *bytes = segment->bytes;
    *start = place.offset - (address - segment->address);
    return true;
}

struct code_reader symbols_code_reader(struct symbols *symbols)
{
    return (struct code_reader){read_code, symbols};
}
