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
    jit_code_free(loaded->jit_code);
    bounds_free(loaded->bounds);
    struct variables *variables = loaded->variables;
    if (variables)
        symtab_free(&variables->table);
    free(variables);
    free(loaded->other_path);
    free(loaded->suspect);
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
    memory_free(&symbols->memory);
    vec_free(&symbols->kernel_files);
    listing_free(symbols->kallsyms);
    listing_free(symbols->guest_kallsyms);
    fetcher_free(symbols->fetcher);
    pool_free(&symbols->source_paths.pool);
    pthread_mutex_destroy(&symbols->source_paths.lock);
    pthread_mutex_destroy(&symbols->lock);
    free(symbols->cache_directory);
    free(symbols);
}

void set_source(struct loaded_module *loaded, enum symbol_source source, const char *path)
{
    if (source <= loaded->source)
        return;
    loaded->source = source;
    free(loaded->other_path);
    loaded->other_path = strcmp(path, loaded->module.path) ? xstrdup(path) : NULL;
}

void list_image(struct loaded_module *loaded, const struct image *image)
{
    enum symbol_source source = image_list_symbols(image, &loaded->table);
    set_source(loaded, source, (source == SOURCE_DEBUG_FILE ? image->debug : image->file)->path);
    loaded->may_have_bounds |= source < SOURCE_SYMTAB && !image->is_first_revision;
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
        list_image(loaded, image);
    }
}

static struct elf_file *find_or_fetch(const struct symbols *symbols, struct loaded_module *loaded)
{
    struct elf_file *file = find_module_file(symbols, loaded);
    if (!file && is_apk_path(loaded->module.path) && !is_first_revision(symbols->catalog))
        load_apk(symbols, loaded);
    if (loaded->source || (file && !file->is_debug_only))
        return file;
    struct elf_file *fetched = fetch_module_file(symbols, loaded);
    if (fetched)
        elf_file_close(file);
    return fetched ? fetched : file;
}

static void load_file(const struct symbols *symbols, struct loaded_module *loaded)
{
    bool is_current = !is_first_revision(symbols->catalog);
    if (is_current && is_jitdump_path(loaded->module.path)) {
        load_jitdump(symbols, loaded);
        return;
    }
    struct elf_file *file = find_or_fetch(symbols, loaded);
    if (!file)
        return;
    if (file->lacks_program_headers && !is_current)
        file->segments.count = 0;
    if (is_jitted_path(loaded->module.path) && file->segments.count == 1 &&
        elf_file_section_bytes(file, ".symtab").size)
        park_jitted(loaded, file);
    else
        list_image(loaded, add_image(symbols, loaded, file));
}

/* They are only those that had samples, so a whole table is better. */
static void load_stored(struct loaded_module *loaded)
{
    const struct stored_symbols *stored = &loaded->module.stored;
    if (!stored->count || loaded->source >= SOURCE_SYMTAB)
        return;
    for (const struct stored_symbol *each = stored->list; each < stored->list + stored->count;
         each++)
        symtab_add(&loaded->table,
                   (struct listed_symbol){each->start + stored->bias, each->size, each->name});
    set_source(loaded, SOURCE_RECORDING, loaded->module.path);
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
        load_jit_map(symbols, loaded);
        break;
    case MODULE_KIND_KERNEL:
        load_kernel(symbols, loaded);
        break;
    case MODULE_KIND_KERNEL_MODULE:
        load_kernel_module(symbols, loaded);
        break;
    }
    load_stored(loaded);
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
    if (loaded && loaded->is_parked)
        unpark_jitted(symbols, loaded);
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

static const struct bounds *read_bounds(struct loaded_module *loaded)
{
    pthread_mutex_lock(&loaded->lock);
    if (!loaded->bounds) {
        struct bounds *bounds = NEW(struct bounds);
        vec_each (image, &loaded->images) {
            pthread_mutex_lock(&(*image)->lock);
            bounds_add_image(bounds, *image, &loaded->table);
            pthread_mutex_unlock(&(*image)->lock);
        }
        bounds_seal(bounds);
        loaded->bounds = bounds;
    }
    pthread_mutex_unlock(&loaded->lock);
    return loaded->bounds;
}

const struct symbol *symbols_function(struct symbols *symbols, struct place place)
{
    struct loaded_module *loaded = symbols_module(symbols, place.module);
    const struct symbol *symbol = loaded ? symtab_find(&loaded->table, place.offset) : NULL;
    if (symbol || !loaded || !loaded->may_have_bounds)
        return symbol;
    const struct bounds *bounds = loaded->bounds;
    return bounds_find(bounds ? bounds : read_bounds(loaded), place.offset);
}

const struct symtab *symbols_table(struct symbols *symbols, u32 module)
{
    static const struct symtab empty;
    struct loaded_module *loaded = symbols_module(symbols, module);
    return loaded ? &loaded->table : &empty;
}

bool symbols_are_found(struct symbols *symbols, u32 module)
{
    struct loaded_module *loaded = symbols_module(symbols, module);
    return loaded && loaded->source;
}

const char *symbols_name(struct symbols *symbols, const struct symbol *symbol,
                         enum name_style style)
{
    const char *raw = symbol->raw_name;
    /* Only the names of C++ and Rust start with an underscore. */
    if (!raw || !symbols->demangles || (*raw != '_' && is_first_revision(symbols->catalog)))
        return raw;
    return symtab_demangled(symbol, style);
}

bool symbols_address(struct symbols *symbols, struct place place, u64 *address)
{
    const struct loaded_module *loaded = symbols_module(symbols, place.module);
    if (loaded && loaded->jit_code)
        return jit_code_address(loaded->jit_code, place.offset, address);
    if (!loaded || !loaded->is_parked)
        return symbols_image(symbols, place, address);
    *address = loaded->parked.address + (place.offset - loaded->parked.offset);
    return place.offset - loaded->parked.offset < loaded->parked.size;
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

static bool read_file(struct symbols *symbols, struct place place, struct span *bytes, u64 *start)
{
    const struct loaded_module *loaded = symbols_module(symbols, place.module);
    if (loaded && loaded->kcore && read_kcore(loaded, place.offset, bytes, start))
        return true;
    if (loaded && loaded->jit_code) {
        *bytes = loaded->jit_code->content.bytes;
        *start = 0;
        return place.offset < bytes->size;
    }
    u64 address;
    const struct image *image = symbols_image(symbols, place, &address);
    const struct segment *segment = image ? image_address(image, place.offset, &address) : NULL;
    if (!segment || !segment->is_executable || !segment->bytes.size)
        return false;
    *bytes = segment->bytes;
    *start = place.offset - (address - segment->address);
    return true;
}

/* A copy of the memory shows the code as it ran, so it comes before the files if it can. */
static bool read_code(void *context, struct place place, struct span *bytes, u64 *start)
{
    struct symbols *symbols = context;
    enum module_kind kind = catalog_module(symbols->catalog, place.module)->kind;
    if (kind == MODULE_KIND_FILE || kind == MODULE_KIND_KERNEL_MODULE)
        return read_file(symbols, place, bytes, start);
    if (memory_read(&symbols->memory, place.offset, bytes, start))
        return true;
    if (!read_file(symbols, place, bytes, start))
        return false;
    bytes->size = MIN(bytes->size, memory_next(&symbols->memory, place.offset) - *start);
    return true;
}

static bool find_function(void *symbols, struct place place, u64 *start, u64 *size)
{
    const struct symbol *symbol = symbols_function(symbols, place);
    if (symbol) {
        *start = symbol->start;
        *size = symbol->size;
    }
    return symbol;
}

static bool has_jit_map(void *symbols, const struct module *module)
{
    return jit_map_exists(symbols, module);
}

struct code_reader symbols_code_reader(struct symbols *symbols)
{
    return (struct code_reader){read_code, symbols, find_function, has_jit_map};
}
