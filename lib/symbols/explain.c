/* What was missing or refused, in a few lines that do not depend on who asked first. */
#include "symbols/store.h"

static const struct note_kind missing_files = {"missing_symbols", SEVERITY_WARNING,
                                               "files without symbols",
                                               "supply them with --binary FILE or --symfs DIR"};
static const struct note_kind missing_kernel = {
    "missing_symbols", SEVERITY_WARNING, "files without symbols",
    "supply them with --binary FILE or --symfs DIR, and the kernel's with --vmlinux or --kallsyms "
    "(/proc/kallsyms, if recorded here)"};
static const struct note_kind missing_guest = {
    "missing_symbols", SEVERITY_WARNING, "files without symbols",
    "supply them with --binary FILE or --symfs DIR, the kernel's with --kallsyms or --vmlinux, and "
    "a guest's with --guest-kallsyms"};
static const struct note_kind mismatched = {"build_id_mismatch", SEVERITY_WARNING,
                                            "files not used because their build id differs",
                                            "give the build that was recorded with --binary"};
static const struct note_kind unusable = {"unusable_symbol_files", SEVERITY_WARNING,
                                          "symbol files that could not be used"};
static const struct note_kind unmatched = {"unmatched_binary", SEVERITY_WARNING,
                                           "--binary files that match nothing in the recording",
                                           "they are matched by build id, or else by name"};
static const struct note_kind unreadable_lines = {"unreadable_symbol_lines", SEVERITY_WARNING,
                                                  "unreadable lines in symbol lists"};

static const struct note_kind broken_dwarf = {"broken_debug_info", SEVERITY_WARNING,
                                              "files whose debug information cannot all be read",
                                              "inlined frames or lines are missing there"};
static const struct note_kind missing_dwo = {
    "missing_split_debug_info", SEVERITY_WARNING,
    "files whose .dwo files are neither beside them nor where they were built",
    "inlined frames are missing there"};

static const struct note_kind replaced = {
    "replaced_files", SEVERITY_WARNING,
    "paths that several files had during the recording, of which at most one gives names",
    "record with --buildid-mmap, and give each build with --binary"};
static const struct note_kind suspect = {"changed_files", SEVERITY_WARNING,
                                         "files that are probably not the recorded ones",
                                         "give the build that was recorded with --binary"};
static const struct note_kind overlapping = {
    "overlapping_jit_symbols", SEVERITY_WARNING, "lines of JIT maps that lie over earlier ones",
    "the later line names all samples there; a jitdump file has the times"};
static const struct note_kind damaged_dump = {"damaged_jitdump", SEVERITY_WARNING,
                                              "jitdump files that are cut or damaged",
                                              "code that was generated later has no names"};

struct names {
    VEC(const char *) list;
};

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Notes `total`, or else how many different names there are, and the first `shown`. Empties them.
 */
static void note_list(struct notes *notes, const struct note_kind *kind, struct names *names,
                      size_t shown, u64 total, u64 offset)
{
    AUTO_BUFFER detail = {0};
    size_t count = 0;
    vec_sort(&names->list, compare_names);
    vec_each (name, &names->list) {
        if (name > names->list.items && !strcmp(name[-1], *name))
            continue;
        if (count++ < shown)
            put_format(&detail, "%s%.300s", count > 1 ? ", " : "", *name);
    }
    if (count > shown)
        put_format(&detail, " and %zu more", count - shown);
    if (count)
        note_detail(notes, kind, total ? total : count, offset, "%s", buffer_text(&detail));
    vec_free(&names->list);
}

static void note_names(struct notes *notes, const struct note_kind *kind, struct names *names,
                       size_t shown)
{
    note_list(notes, kind, names, shown, 0, NO_OFFSET);
}

static bool has_mapped_kernel(const struct catalog *catalog, bool is_guest)
{
    for (u32 number = FIRST_NAMED_MODULE; number < catalog->modules.count; number++) {
        const struct module *module = catalog_module(catalog, number);
        if (module->kind == MODULE_KIND_KERNEL && module->is_guest == is_guest)
            return true;
    }
    return false;
}

/* NULL if no file could give it symbols. */
static const char *name_to_supply(const struct symbols *symbols, const struct loaded_module *loaded)
{
    static const char *const bare[FIRST_NAMED_MODULE] = {
        [MODULE_BARE_USER] = "the program",
        [MODULE_BARE_KERNEL] = "the kernel",
        [MODULE_BARE_GUEST_KERNEL] = "the guest's kernel",
    };
    for (u32 number = 0; number < FIRST_NAMED_MODULE; number++) {
        if (loaded != symbols_module_if_asked(symbols, number))
            continue;
        /* What lies outside a kernel's mappings is mostly the debris of broken call chains. */
        bool is_stray = module_is_kernel(&loaded->module) &&
                        has_mapped_kernel(symbols->catalog, loaded->module.is_guest);
        return is_stray ? NULL : bare[number];
    }
    return loaded->module.kind == MODULE_KIND_NONE ? NULL : loaded->module.path;
}

static void explain_modules(const struct symbols *symbols, struct notes *notes)
{
    struct names missing = {0}, others = {0}, broken = {0};
    bool kernel = false, guest = false;
    vec_each (each, &symbols->asked) {
        const struct loaded_module *loaded = *each;
        if (loaded->is_explained)
            continue;
        const char *name =
            loaded->source || loaded->module.is_replaced ? NULL : name_to_supply(symbols, loaded);
        if (name) {
            vec_push(&missing.list, name);
            kernel |= module_is_kernel(&loaded->module);
            guest |= module_is_kernel(&loaded->module) && loaded->module.is_guest;
        }
        if (loaded->mismatch && (name || loaded->mismatch_was_given))
            vec_push(&others.list, loaded->mismatch);
        if (loaded->unusable &&
            (name || loaded->images.count || loaded->module.kind == MODULE_KIND_FILE))
            vec_push(&broken.list, loaded->unusable);
    }
    note_names(notes,
               guest    ? &missing_guest
               : kernel ? &missing_kernel
                        : &missing_files,
               &missing, 3);
    note_names(notes, &mismatched, &others, 1);
    note_names(notes, &unusable, &broken, 2);
}

static void explain_doubts(const struct symbols *symbols, struct notes *notes)
{
    struct names gone = {0}, changed = {0}, maps = {0}, dumps = {0};
    u64 overlaps = 0, damage = NO_OFFSET;
    vec_each (each, &symbols->asked) {
        const struct loaded_module *loaded = *each;
        if (loaded->module.is_replaced && !loaded->source && !loaded->is_explained)
            vec_push(&gone.list, loaded->module.path);
        if (loaded->suspect && !loaded->is_explained)
            vec_push(&changed.list, loaded->suspect);
        if (loaded->overlaps)
            vec_push(&maps.list, source_path(loaded));
        overlaps += loaded->overlaps;
        if (loaded->jit_code && loaded->jit_code->dump.damage_offset) {
            vec_push(&dumps.list, source_path(loaded));
            damage = MIN(damage, loaded->jit_code->dump.damage_offset);
        }
    }
    note_names(notes, &replaced, &gone, 3);
    note_names(notes, &suspect, &changed, 2);
    note_list(notes, &overlapping, &maps, 2, overlaps, NO_OFFSET);
    note_list(notes, &damaged_dump, &dumps, 2, 0, damage);
}

static void explain_debug_info(const struct symbols *symbols, struct notes *notes)
{
    struct names broken = {0}, split = {0};
    vec_each (loaded, &symbols->asked) {
        vec_each (each, &(*loaded)->images) {
            const struct image *image = *each;
            const char *path = (image->debug ? image->debug : image->file)->path;
            if (image->has_broken_dwarf)
                vec_push(&broken.list, path);
            if (image->lacks_split_dwarf)
                vec_push(&split.list, path);
        }
    }
    note_names(notes, &broken_dwarf, &broken, 3);
    note_names(notes, &missing_dwo, &split, 3);
}

static bool matches_any_module(const struct symbols *symbols, const struct given_binary *binary)
{
    bool has_mappings = false;
    for (u32 number = FIRST_NAMED_MODULE; number < symbols->catalog->modules.count; number++) {
        const struct module *module = catalog_module(symbols->catalog, number);
        const struct loaded_module *loaded = symbols_module_if_asked(symbols, number);
        /* One that was refused for its build id has a warning of its own. */
        if (binary_is_module(binary, module) || (loaded && binary_has_name_of(binary, module)) ||
            is_map_of(symbols, binary, module) || binary_is_archive_of(binary, module))
            return true;
        /* The debug file of a module whose build id was not recorded. */
        if (loaded && loaded->images.count && binary->build_id.size &&
            build_ids_equal(&binary->build_id, &loaded->images.items[0]->file->build_id))
            return true;
        has_mappings |= !module_is_kernel(module);
    }
    if (binary->is_kernel && symbols_module_if_asked(symbols, MODULE_BARE_KERNEL))
        return true;
    return !binary->jit_map &&
           (!has_mappings || symbols_module_if_asked(symbols, MODULE_BARE_USER));
}

static void explain_listing(const struct listing *listing, struct notes *notes)
{
    if (listing && listing->unreadable_lines)
        note_detail(notes, &unreadable_lines, listing->unreadable_lines, NO_OFFSET,
                    "%s, first at line %zu", listing->path, listing->first_unreadable_line);
}

void symbols_explain(struct symbols *symbols, struct notes *notes)
{
    explain_modules(symbols, notes);
    explain_doubts(symbols, notes);
    explain_debug_info(symbols, notes);
    fetcher_explain(symbols->fetcher, notes);
    struct names idle = {0};
    vec_each (binary, &symbols->binaries) {
        if (!matches_any_module(symbols, binary))
            vec_push(&idle.list, binary->path);
        explain_listing(binary->jit_map, notes);
    }
    note_names(notes, &unmatched, &idle, 3);
    memory_explain(&symbols->memory, notes);
    explain_listing(symbols->kallsyms, notes);
    explain_listing(symbols->guest_kallsyms, notes);
    vec_each (file, &symbols->kernel_files)
        explain_listing(file->kallsyms, notes);
    vec_each (loaded, &symbols->asked)
        explain_listing((*loaded)->jit_map, notes);
}
