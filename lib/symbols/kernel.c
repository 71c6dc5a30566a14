/* Symbols for a kernel and its modules, moved to where they were during the recording. */
#include <unistd.h>

#include "symbols/running.h"
#include "symbols/store.h"

enum {
    PAGE = 4096
};

/* Takes over `path`. Each file is read once, whichever module asks first. */
static struct kernel_file shared_file(struct symbols *symbols, char *path, bool is_kcore)
{
    if (!path || access(path, F_OK)) {
        free(path);
        return (struct kernel_file){0};
    }
    pthread_mutex_lock(&symbols->lock);
    struct kernel_file file = {0};
    vec_each (known, &symbols->kernel_files)
        if (!strcmp(known->path, path))
            file = *known;
    if (file.path) {
        free(path);
    } else {
        struct error error;
        file.path = path;
        if (is_kcore ? !(file.kcore = elf_file_open(path, &error))
                     : !(file.kallsyms = listing_find(path, LISTING_KALLSYMS, &error)))
            file.failure = xasprintf("%s: %s", path, error.message);
        vec_push(&symbols->kernel_files, file);
    }
    pthread_mutex_unlock(&symbols->lock);
    return file;
}

static struct kernel_file use_file(struct symbols *symbols, struct loaded_module *loaded,
                                   char *path, bool is_kcore)
{
    struct kernel_file file = shared_file(symbols, path, is_kcore);
    if (file.failure && !loaded->unusable)
        loaded->unusable = xstrdup(file.failure);
    return file;
}

static char *saved_path(const struct module *module, const char *name)
{
    return module->kcore_directory ? xasprintf("%s/%s", module->kcore_directory, name) : NULL;
}

static const struct listing *given_kallsyms(const struct symbols *symbols,
                                            const struct module *module)
{
    return module->is_guest ? symbols->guest_kallsyms : symbols->kallsyms;
}

static const struct listing *find_kallsyms(struct symbols *symbols, struct loaded_module *loaded,
                                           const struct module *kernel)
{
    const struct listing *kallsyms =
        use_file(symbols, loaded, saved_path(&loaded->module, "kallsyms"), false).kallsyms;
    /* The cache's copy comes first: it is quicker to read, and needs no privilege. */
    if (!kallsyms && kernel) {
        char *cached = cache_path(symbols, &kernel->build_id, "kallsyms");
        kallsyms = use_file(symbols, loaded, cached, false).kallsyms;
    }
    if (!kallsyms && (kernel ? kernel_is_running(kernel) : is_same_boot(&loaded->module)))
        kallsyms = use_file(symbols, loaded, xstrdup("/proc/kallsyms"), false).kallsyms;
    return kallsyms;
}

/* How far the recorded kernel lay above the listed one. */
static u64 slide_from(const struct listing *kallsyms, const struct module *kernel)
{
    u64 listed;
    bool anchored = kernel && kernel->address && kernel->anchor &&
                    listing_address(kallsyms, kernel->anchor, &listed);
    return anchored ? kernel->address - listed : 0;
}

/* A listing has no sizes. A symbol reaches to the next, unless that is in other memory altogether.
 */
static void list_entry(struct symtab *table, const struct listing *kallsyms,
                       const struct listing_entry *entry, u64 shift)
{
    struct listed_symbol symbol = entry->symbol;
    if (*symbol.name == '$')
        return;
    bool is_last = entry == vec_last(&kallsyms->entries) || entry[1].module != entry->module;
    symbol.size = is_last ? (u64)2 * PAGE - symbol.start % PAGE : (u64)4096 * PAGE;
    symbol.start += shift;
    symbol.name = entry->is_code ? symbol.name : NULL;
    symtab_add(table, symbol);
}

/* No program is linked into the upper half. A 32-bit kernel is told by its module parameters. */
bool is_vmlinux(const struct elf_file *file)
{
    vec_each (segment, &file->segments)
        if (segment->is_executable && is_kernel_address(segment->address))
            return true;
    return file->type != ET_REL && elf_file_section_bytes(file, "__param").size;
}

static u64 given_bias(const struct symbols *symbols, const struct elf_file *file)
{
    vec_each (binary, &symbols->binaries)
        if (!strcmp(binary->path, file->path))
            return binary->bias;
    return 0;
}

static struct elf_file *find_vmlinux(struct symbols *symbols, struct loaded_module *loaded)
{
    struct elf_file *file = NULL;
    if (symbols->vmlinux && !loaded->module.is_guest)
        file = try_module_file(loaded, symbols->vmlinux);
    loaded->mismatch_was_given = loaded->mismatch;
    return file ? file : find_module_file(symbols, loaded);
}

static struct image *add_vmlinux(struct symbols *symbols, struct loaded_module *loaded,
                                 struct elf_file *file)
{
    const struct module *kernel = &loaded->module;
    if (!file)
        return NULL;
    struct image *image = add_image(symbols, loaded, file);
    image->by_address = true;
    const struct listing *kallsyms = given_kallsyms(symbols, kernel);
    const char *anchor = kernel->address && kernel->anchor ? kernel->anchor : "_stext";
    u64 address = kernel->address, linked;
    bool is_anchored = (address || (kallsyms && listing_address(kallsyms, anchor, &address))) &&
                       image_symbol_address(image, anchor, &linked);
    image->bias = is_anchored ? address - linked : given_bias(symbols, file);
    loaded->has_slide = is_anchored || image->bias;
    return image;
}

void load_kernel(struct symbols *symbols, struct loaded_module *loaded)
{
    const struct module *kernel = &loaded->module;
    loaded->kcore = use_file(symbols, loaded, saved_path(kernel, "kcore"), true).kcore;
    const struct image *vmlinux = add_vmlinux(symbols, loaded, find_vmlinux(symbols, loaded));
    const struct listing *kallsyms = given_kallsyms(symbols, kernel);
    if (!kallsyms && vmlinux)
        list_image(loaded, vmlinux);
    if (!kallsyms && !loaded->table.listed.count)
        kallsyms = find_kallsyms(symbols, loaded, kernel);
    /* Last, since it is hundreds of megabytes. */
    if (!kallsyms && !vmlinux &&
        (vmlinux = add_vmlinux(symbols, loaded, fetch_module_file(symbols, loaded))))
        list_image(loaded, vmlinux);
    if (!kallsyms)
        return;
    set_source(loaded, SOURCE_KALLSYMS, kallsyms->path);
    u64 slide = slide_from(kallsyms, kernel);
    vec_reserve(&loaded->table.listed, kallsyms->entries.count);
    /* Modules do not move with the kernel, so their addresses hold only for the same boot. */
    vec_each (entry, &kallsyms->entries)
        if (!entry->module || !slide)
            list_entry(&loaded->table, kallsyms, entry, slide);
}

/* The kernel that a module ran in; NULL if the inputs have several builds, and so leave it open. */
static const struct module *kernel_of(const struct catalog *catalog, const struct module *module)
{
    const struct kernel_builds *builds = &catalog->kernel_builds[module->is_guest];
    return builds->first && !builds->are_several ? catalog_module(catalog, builds->first) : NULL;
}

/* As kallsyms has it: snd_pcm, from [snd_pcm] or from /lib/modules/.../snd-pcm.ko.xz. */
static char *module_name(const char *path)
{
    const char *base = path_basename(path);
    char *name = xstrdup(base + (*base == '['));
    name[strcspn(name, ".]")] = 0;
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

static void list_module(struct loaded_module *loaded, const struct listing *kallsyms)
{
    AUTO_FREE char *name = module_name(loaded->module.path);
    VEC(const struct listing_entry *) own = {0};
    u64 lowest = UINT64_MAX;
    for (const struct listing_entry *entry = listing_module(kallsyms, name); entry;
         entry = listing_next_of_module(kallsyms, entry)) {
        vec_push(&own, entry);
        if (entry->is_code)
            lowest = MIN(lowest, entry->symbol.start);
    }
    /* A listing from another boot has it elsewhere. Its code comes first, on a page boundary. */
    u64 base =
        lowest - loaded->module.address < PAGE ? loaded->module.address : lowest / PAGE * PAGE;
    vec_each (entry, &own)
        if ((*entry)->symbol.start >= base)
            list_entry(&loaded->table, kallsyms, *entry, -base);
    if (lowest != UINT64_MAX)
        set_source(loaded, SOURCE_KALLSYMS, kallsyms->path);
    vec_free(&own);
}

void load_kernel_module(struct symbols *symbols, struct loaded_module *loaded)
{
    const struct module *module = &loaded->module;
    loaded->kcore = use_file(symbols, loaded, saved_path(module, "kcore"), true).kcore;
    if (module->size) {
        symtab_add(&loaded->table, (struct listed_symbol){0, module->size, module->path});
        set_source(loaded, SOURCE_RECORDING, module->path);
        return;
    }
    const struct listing *kallsyms = given_kallsyms(symbols, module);
    if (kallsyms)
        list_module(loaded, kallsyms);
    struct elf_file *file =
        loaded->source || loaded->kcore ? NULL : find_module_file(symbols, loaded);
    if (file && is_first_revision(symbols->catalog) && strstr(path_basename(file->path), ".ko.xz"))
        elf_file_close(file);
    else if (file)
        list_image(loaded, add_image(symbols, loaded, file));
    /* If the module has been rebuilt, a later listing may be of the new one. */
    if (loaded->table.listed.count || loaded->mismatch)
        return;
    kallsyms = find_kallsyms(symbols, loaded, kernel_of(symbols->catalog, module));
    if (kallsyms)
        list_module(loaded, kallsyms);
    if (!loaded->source && (file = fetch_module_file(symbols, loaded)))
        list_image(loaded, add_image(symbols, loaded, file));
}
