/* Where a module's files are looked for. Only regular files are ever opened. */
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/cursor.h"
#include "symbols/go_table.h"
#include "symbols/running.h"
#include "symbols/store.h"
#include "symbols/xz.h"

#define DEBUG_ROOT "/usr/lib/debug"

void candidates_free(struct candidates *candidates)
{
    vec_each (path, &candidates->paths)
        free(*path);
    vec_free(&candidates->paths);
}

void propose(struct candidates *candidates, char *path)
{
    if (path)
        vec_push(&candidates->paths, path);
}

void propose_rooted(struct candidates *candidates, const struct symbols *symbols, const char *path,
                    bool is_verified)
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
    if (binary->is_kernel && module->kind == MODULE_KIND_KERNEL)
        return !module->is_guest;
    const char *name = path_basename(binary->path), *recorded = path_basename(module->path);
    size_t size = strlen(name);
    return !strncmp(recorded, name, size) &&
           (!recorded[size] || !strcmp(recorded + size, " (deleted)"));
}

bool binary_is_module(const struct given_binary *binary, const struct module *module)
{
    /* Its name is now another build's, whose inode may even be the old one used again. */
    if (module->is_replaced)
        return module->is_local && same_inode(binary->inode, module->inode) &&
               !binary_has_name_of(binary, module);
    return module->build_id.size ? build_ids_equal(&binary->build_id, &module->build_id)
                                 : binary_has_name_of(binary, module);
}

void note_unusable(struct loaded_module *loaded, const char *path, const struct error *error)
{
    if (!loaded->unusable && !access(path, F_OK))
        loaded->unusable = xasprintf("%s: %s", path, error->message);
}

struct elf_file *if_recorded_build(struct loaded_module *loaded, struct elf_file *file)
{
    const struct build_id *wanted = &loaded->module.build_id;
    if (!wanted->size || build_ids_equal(wanted, &file->build_id))
        return file;
    if (!loaded->mismatch)
        loaded->mismatch =
            xasprintf("%s has %s, recorded %s", file->path,
                      file->build_id.size ? build_id_text(&file->build_id).digits : "none",
                      build_id_text(wanted).digits);
    elf_file_close(file);
    return NULL;
}

struct elf_file *try_module_file(struct loaded_module *loaded, const char *path)
{
    struct error error;
    struct elf_file *file = elf_file_open(path, &error);
    if (!file)
        note_unusable(loaded, path, &error);
    return file ? if_recorded_build(loaded, file) : NULL;
}

/*
 * For the file at the recorded path, where no build id can confirm it. A copy or a `touch` gives
 * one of the two signs, so it takes both for the file to be refused.
 */
static bool is_rebuilt(struct loaded_module *loaded, u64 inode, i64 modified)
{
    const struct module *module = &loaded->module;
    if (!module->is_local || module->build_id.size)
        return false;
    bool is_other = module->inode && !same_inode(module->inode, inode);
    bool is_newer = module->recorded_by && modified > module->recorded_by;
    if (is_other || is_newer)
        loaded->suspect = xasprintf(
            "%s %s", module->path,
            !is_newer  ? "has another inode"
            : is_other ? "has another inode and is newer than the recording, so it was not used"
                       : "is newer than the recording");
    return is_other && is_newer;
}

static struct elf_file *unless_rebuilt(struct loaded_module *loaded, struct elf_file *file)
{
    if (!file || !is_rebuilt(loaded, file->inode, file->modified))
        return file;
    elf_file_close(file);
    return NULL;
}

static bool is_given(const struct symbols *symbols, const char *path)
{
    vec_each (binary, &symbols->binaries)
        if (!strcmp(binary->path, path))
            return true;
    return false;
}

bool may_be_recorded_file(const struct symbols *symbols, struct loaded_module *loaded,
                          const char *path)
{
    const struct module *module = &loaded->module;
    struct stat status;
    if (stat(path, &status))
        return false;
    if (module->is_replaced)
        return module->is_local && same_inode(status.st_ino, module->inode) &&
               strcmp(path, module->path) != 0;
    if (is_given(symbols, path) || strcmp(path, module->path) != 0)
        return true;
    /* A runtime that outlives the recording goes on writing to its dump. */
    bool has_grown = is_jitdump_path(path) && same_inode(status.st_ino, module->inode);
    return has_grown || !is_rebuilt(loaded, status.st_ino, status.st_mtim.tv_sec);
}

static void propose_module_files(struct candidates *candidates, const struct symbols *symbols,
                                 const struct module *module)
{
    const struct build_id *id = &module->build_id;
    vec_each (binary, &symbols->binaries)
        if (!binary->jit_map && !is_apk_path(binary->path) &&
            !(binary->is_kernel && !id->size && is_first_revision(symbols->catalog)) &&
            (binary_is_module(binary, module) ||
             (!module->is_replaced && binary_has_name_of(binary, module))))
            propose(candidates, xstrdup(binary->path));
    if (module->is_replaced)
        return;
    /* Without a build id, nothing says that a guest's file is the host's file of that name. */
    if (*module->path != '[' && !is_apk_path(module->path) &&
        (id->size || !module->is_guest || symbols->symfs))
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
        if (is_given(symbols, *path))
            loaded->mismatch_was_given |= !file;
        else if (!strcmp(*path, loaded->module.path))
            file = unless_rebuilt(loaded, file);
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
        return running_vdso(&loaded->module);
    return best;
}

struct elf_file *fetch_module_file(const struct symbols *symbols, struct loaded_module *loaded)
{
    const struct build_id *id = &loaded->module.build_id;
    AUTO_FREE char *path = fetch(symbols->fetcher, FETCH_EXECUTABLE, id);
    if (!path)
        path = fetch(symbols->fetcher, FETCH_DEBUG_FILE, id);
    return path ? try_module_file(loaded, path) : NULL;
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

static void note_if_cut(struct loaded_module *loaded, const struct elf_file *file)
{
    if (file->promised_size > file->bytes.size && !loaded->unusable)
        loaded->unusable = xasprintf("%s: offset %#zx: the file is cut short; its headers promise "
                                     "%" PRIu64 " bytes",
                                     file->path, file->bytes.size, file->promised_size);
}

static struct elf_file *try_debug_file(struct loaded_module *loaded, const struct elf_file *file,
                                       const char *path, struct span checksum)
{
    struct error error;
    struct elf_file *debug = elf_file_open(path, &error);
    if (!debug) {
        note_unusable(loaded, path, &error);
        return NULL;
    }
    note_if_cut(loaded, debug);
    if (has_dwarf(debug) || (has_symtab(debug) && !has_symtab(file))) {
        if (belongs_to(debug, file, checksum))
            return debug;
        if (!loaded->unusable)
            loaded->unusable = xasprintf("%s: the debug file of another build", path);
    }
    elf_file_close(debug);
    return NULL;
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
        struct elf_file *debug = try_debug_file(loaded, file, *path, checksum);
        if (debug)
            return debug;
    }
    AUTO_FREE char *fetched = fetch(symbols->fetcher, FETCH_DEBUG_FILE, &file->build_id);
    return fetched ? try_debug_file(loaded, file, fetched, checksum) : NULL;
}

static bool try_supplement(struct image *image, const char *path, const struct build_id *id)
{
    struct elf_file *supplement = elf_file_open(path, &(struct error){0});
    if (supplement && build_ids_equal(id, &supplement->build_id))
        image->supplement = supplement;
    else
        elf_file_close(supplement);
    return image->supplement;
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
    vec_each (path, &candidates.paths)
        if (try_supplement(image, *path, &id))
            return;
    AUTO_FREE char *fetched = fetch(symbols->fetcher, FETCH_DEBUG_FILE, &id);
    if (fetched && try_supplement(image, fetched, &id))
        return;
    /* Left to itself, libdw opens whatever is at that path, even a FIFO. */
    image->bars_dwarf = !access(name, F_OK);
}

/* MiniDebugInfo: an ELF file, compressed, with the functions that .dynsym lacks. */
static struct elf_file *open_mini(struct loaded_module *loaded, const struct elf_file *file)
{
    struct span packed = elf_file_section_bytes(file, ".gnu_debugdata");
    if (!packed.size)
        return NULL;
    struct error error = {.message = "not an ELF file"};
    AUTO_BUFFER plain = {0};
    struct elf_file *mini =
        xz_expand(packed, &plain, &error) ? elf_file_adopt(file->path, &plain) : NULL;
    if (!mini && !loaded->unusable)
        loaded->unusable = xasprintf("%s: .gnu_debugdata: %s", file->path, error.message);
    return mini;
}

struct image *open_image(const struct symbols *symbols, struct loaded_module *loaded,
                         struct elf_file *file)
{
    struct image *image = image_new(file);
    image->is_first_revision = is_first_revision(symbols->catalog);
    image->is_go = elf_file_section_bytes(file, ".go.buildinfo").size;
    note_if_cut(loaded, file);
    if (!has_dwarf(file))
        image->debug = find_debug_file(symbols, loaded, file);
    find_supplement(symbols, image);
    if (image->debug || has_dwarf(file) || image->is_first_revision)
        return image;
    image->go = go_table_open(file);
    if (!has_symtab(file))
        image->mini = open_mini(loaded, file);
    return image;
}

struct image *add_image(const struct symbols *symbols, struct loaded_module *loaded,
                        struct elf_file *file)
{
    struct image *image = open_image(symbols, loaded, file);
    vec_push(&loaded->images, image);
    set_source(loaded, SOURCE_NAMELESS, file->path);
    return image;
}
