/* Where a module's files are looked for. Only regular files on this machine are ever opened. */
#include <sys/auxv.h>
#include <unistd.h>
#include <zlib.h>

#include "base/cursor.h"
#include "symbols/store.h"

#define DEBUG_ROOT "/usr/lib/debug"

/* Paths to try, in order. */
struct candidates {
    VEC(char *) paths;
};

static void candidates_free(struct candidates *candidates)
{
    vec_each (path, &candidates->paths)
        free(*path);
    vec_free(&candidates->paths);
}

#define AUTO_CANDIDATES CLEANUP(candidates_free) struct candidates

/* Takes over `path`, which may be NULL. */
static void propose(struct candidates *candidates, char *path)
{
    if (path)
        vec_push(&candidates->paths, path);
}

/* A path of the recorded machine. This machine's file will do if the caller can verify it. */
static void propose_rooted(struct candidates *candidates, const struct symbols *symbols,
                           const char *path, bool is_verified)
{
    if (symbols->symfs)
        propose(candidates, xasprintf("%s/%s", symbols->symfs, path + (*path == '/')));
    if (!symbols->symfs || is_verified)
        propose(candidates, xstrdup(path));
}

static char *path_by_id(const char *root, const struct build_id *id, const char *suffix)
{
    struct build_id_text text = build_id_text(id);
    return xasprintf("%s/.build-id/%.2s/%s%s", root, text.digits, text.digits + 2, suffix);
}

char *cache_path(const struct symbols *symbols, const struct build_id *id, const char *name)
{
    if (!symbols->cache_directory || !id->size)
        return NULL;
    AUTO_FREE char *suffix = xasprintf("/%s", name);
    return path_by_id(symbols->cache_directory, id, suffix);
}

static void propose_debug_by_id(struct candidates *candidates, const struct symbols *symbols,
                                const struct build_id *id)
{
    if (!id->size)
        return;
    AUTO_FREE char *path = path_by_id(DEBUG_ROOT, id, ".debug");
    propose_rooted(candidates, symbols, path, true);
    propose(candidates, cache_path(symbols, id, "debug"));
}

bool binary_has_name_of(const struct given_binary *binary, const struct module *module)
{
    const char *name = path_basename(binary->path), *recorded = path_basename(module->path);
    size_t size = strlen(name);
    return !strncmp(recorded, name, size) &&
           (!recorded[size] || !strcmp(recorded + size, " (deleted)"));
}

bool binary_is_module(const struct given_binary *binary, const struct module *module)
{
    return module->build_id.size ? build_ids_equal(&binary->build_id, &module->build_id)
                                 : binary_has_name_of(binary, module);
}

static void note_unusable(struct loaded_module *loaded, const char *path, const struct error *error)
{
    if (!loaded->unusable && !access(path, F_OK))
        loaded->unusable = xasprintf("%s: %s", path, error->message);
}

struct elf_file *try_module_file(struct loaded_module *loaded, const char *path)
{
    struct error error;
    struct elf_file *file = elf_file_open(path, &error);
    const struct build_id *wanted = &loaded->module.build_id;
    if (!file)
        note_unusable(loaded, path, &error);
    if (!file || !wanted->size || build_ids_equal(wanted, &file->build_id))
        return file;
    if (!loaded->mismatch)
        loaded->mismatch =
            xasprintf("%s has %s, recorded %s", path,
                      file->build_id.size ? build_id_text(&file->build_id).digits : "none",
                      build_id_text(wanted).digits);
    elf_file_close(file);
    return NULL;
}

static struct elf_file *running_vdso(const struct build_id *wanted)
{
    const u8 *start = (const u8 *)getauxval(AT_SYSINFO_EHDR);
    if (!start || !wanted->size || start[EI_CLASS] != ELFCLASS64)
        return NULL;
    /* The section headers come last. */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)start;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    struct elf_file *file = elf_file_from("[vdso]", (struct span){start, size});
    if (file && build_ids_equal(wanted, &file->build_id))
        return file;
    elf_file_close(file);
    return NULL;
}

static void propose_module_files(struct candidates *candidates, const struct symbols *symbols,
                                 const struct module *module)
{
    const struct build_id *id = &module->build_id;
    vec_each (binary, &symbols->binaries)
        if (!binary->jit_map &&
            (binary_is_module(binary, module) || binary_has_name_of(binary, module)))
            propose(candidates, xstrdup(binary->path));
    /* Without a build id, nothing says that a guest's file is the host's file of that name. */
    if (*module->path != '[' && (id->size || !module->is_guest || symbols->symfs))
        propose_rooted(candidates, symbols, module->path, id->size);
    if (symbols->symfs && id->size)
        propose(candidates, xasprintf("%s/%s", symbols->symfs, path_basename(module->path)));
    propose(candidates,
            cache_path(symbols, id, strncmp(module->path, "[vdso", 5) ? "elf" : "vdso"));
    propose_debug_by_id(candidates, symbols, id);
}

struct elf_file *find_module_file(const struct symbols *symbols, struct loaded_module *loaded)
{
    AUTO_CANDIDATES candidates = {0};
    propose_module_files(&candidates, symbols, &loaded->module);
    struct elf_file *best = NULL;
    vec_each (path, &candidates.paths) {
        struct elf_file *file = try_module_file(loaded, *path);
        vec_each (binary, &symbols->binaries)
            loaded->mismatch_was_given |= !file && !strcmp(binary->path, *path);
        if (file && !file->is_debug_only) {
            elf_file_close(best);
            return file;
        }
        if (best)
            elf_file_close(file);
        else
            best = file;
    }
    if (!best && !strcmp(loaded->module.path, "[vdso]"))
        return running_vdso(&loaded->module.build_id);
    return best;
}

const struct listing *find_jit_map(const struct symbols *symbols, struct loaded_module *loaded)
{
    vec_each (binary, &symbols->binaries)
        if (binary->jit_map && binary_has_name_of(binary, &loaded->module))
            return binary->jit_map;
    AUTO_CANDIDATES candidates = {0};
    if (!loaded->module.is_guest)
        propose_rooted(&candidates, symbols, loaded->module.path, true);
    vec_each (path, &candidates.paths) {
        struct error error;
        if ((loaded->jit_map = listing_find(*path, LISTING_JIT, &error)))
            break;
        note_unusable(loaded, *path, &error);
    }
    return loaded->jit_map;
}

static bool has_dwarf(const struct elf_file *file)
{
    return elf_file_section_bytes(file, ".debug_line").size ||
           elf_file_section_bytes(file, ".zdebug_line").size;
}

static bool has_symtab(const struct elf_file *file)
{
    return elf_file_section_bytes(file, ".symtab").size;
}

/* The name at the start of a link section, and what follows it. NULL if there is no such link. */
static const char *read_link(const struct elf_file *file, const char *section, struct span *rest)
{
    struct span link = elf_file_section_bytes(file, section), name = span_to_nul(link);
    if (!name.size || name.size == link.size)
        return NULL;
    *rest = (struct span){link.data + name.size + 1, link.size - name.size - 1};
    return (const char *)name.data;
}

static char *beside(const char *path, const char *subdirectory, const char *name)
{
    return xasprintf("%.*s%s%s", (int)(path_basename(path) - path), path, subdirectory, name);
}

static void propose_linked(struct candidates *candidates, const struct symbols *symbols,
                           const char *found_path, const char *recorded_path, const char *name)
{
    propose(candidates, beside(found_path, "", name));
    propose(candidates, beside(found_path, ".debug/", name));
    if (*recorded_path != '/')
        return;
    AUTO_FREE char *sibling = beside(recorded_path, "", name);
    AUTO_FREE char *installed = xasprintf(DEBUG_ROOT "%s", sibling);
    propose_rooted(candidates, symbols, sibling, true);
    propose_rooted(candidates, symbols, installed, true);
}

/* `checksum` ends with the link's CRC. It is needed only where there are no build ids to compare.
 */
static bool belongs_to(const struct elf_file *debug, const struct elf_file *file,
                       struct span checksum)
{
    if (file->build_id.size && debug->build_id.size)
        return build_ids_equal(&file->build_id, &debug->build_id);
    return checksum.size >= 4 && load_u32(checksum.data + checksum.size - 4, file->big_endian) ==
                                     crc32_z(0, debug->bytes.data, debug->bytes.size);
}

static struct elf_file *find_debug_file(const struct symbols *symbols, struct loaded_module *loaded,
                                        const struct elf_file *file)
{
    AUTO_CANDIDATES candidates = {0};
    vec_each (binary, &symbols->binaries)
        if (file->build_id.size && build_ids_equal(&binary->build_id, &file->build_id))
            propose(&candidates, xstrdup(binary->path));
    propose_debug_by_id(&candidates, symbols, &file->build_id);
    /* The file may have been stripped since perf copied it. */
    propose(&candidates, cache_path(symbols, &file->build_id, "elf"));
    struct span checksum = {0};
    const char *name = read_link(file, ".gnu_debuglink", &checksum);
    if (name)
        propose_linked(&candidates, symbols, file->path, loaded->module.path, name);
    vec_each (path, &candidates.paths) {
        struct error ignored;
        struct elf_file *debug = elf_file_open(*path, &ignored);
        if (debug && (has_dwarf(debug) || (has_symtab(debug) && !has_symtab(file)))) {
            if (belongs_to(debug, file, checksum))
                return debug;
            if (!loaded->unusable)
                loaded->unusable = xasprintf("%s: the debug file of another build", *path);
        }
        elf_file_close(debug);
    }
    return NULL;
}

static void find_supplement(const struct symbols *symbols, struct image *image)
{
    const struct elf_file *file = image->debug ? image->debug : image->file;
    struct span rest;
    const char *name = read_link(file, ".gnu_debugaltlink", &rest);
    if (!name)
        return;
    struct build_id id = build_id_from(rest);
    AUTO_CANDIDATES candidates = {0};
    if (*name == '/')
        propose_rooted(&candidates, symbols, name, true);
    else
        propose(&candidates, beside(file->path, "", name));
    propose_debug_by_id(&candidates, symbols, &id);
    vec_each (path, &candidates.paths) {
        struct error ignored;
        struct elf_file *supplement = elf_file_open(*path, &ignored);
        if (supplement && build_ids_equal(&id, &supplement->build_id)) {
            image->supplement = supplement;
            return;
        }
        elf_file_close(supplement);
    }
    /* Left to itself, libdw opens whatever is at that path, even a FIFO. */
    image->bars_dwarf = !access(name, F_OK);
}

struct image *add_image(const struct symbols *symbols, struct loaded_module *loaded,
                        struct elf_file *file)
{
    struct image *image = image_new(file);
    if (!has_dwarf(file))
        image->debug = find_debug_file(symbols, loaded, file);
    find_supplement(symbols, image);
    vec_push(&loaded->images, image);
    loaded->is_found = true;
    return image;
}
