/* Generated code: a process's JIT map or jitdump file, and the ELF files that perf inject makes. */
#include <unistd.h>

#include "base/text.h"
#include "model/layout.h"
#include "symbols/store.h"

static bool holds_map(const struct module *module, const struct listing *map)
{
    return module->kind == MODULE_KIND_JIT &&
           vec_last(&map->entries)->symbol.start - module->address < module->size;
}

/* A map has the pid of its own namespace. So its addresses decide, if they fit just one process. */
bool is_map_of(const struct symbols *symbols, const struct given_binary *binary,
               const struct module *module)
{
    if (!binary->jit_map || binary_has_name_of(binary, module))
        return binary->jit_map;
    if (is_first_revision(symbols->catalog) || !holds_map(module, binary->jit_map))
        return false;
    vec_each (other, &symbols->catalog->modules)
        if (other->path != module->path &&
            (holds_map(other, binary->jit_map) || binary_has_name_of(binary, other)))
            return false;
    return true;
}

/* Of a process in a container that still runs: under its own root, with the pid that it sees. */
static char *path_in_container(const struct module *module)
{
    const char *name = path_basename(module->path);
    long pid = strncmp(name, "perf-", 5) ? 0 : strtol(name + 5, NULL, 10);
    AUTO_FREE char *status_path = xasprintf("/proc/%ld/status", pid);
    AUTO_BUFFER status = {0};
    const char *line = module->is_local && read_regular_file(status_path, &status)
                           ? strstr(buffer_text(&status), "\nNSpid:")
                           : NULL;
    if (!line)
        return NULL;
    struct span pids = {(const u8 *)line + 7, strcspn(line + 7, "\n")}, innermost = {0};
    for (struct span word; (word = span_next_word(&pids, " \t")).size;)
        innermost = word;
    u64 own;
    return parse_u64(innermost, 10, &own)
               ? xasprintf("/proc/%ld/root/tmp/perf-%" PRIu64 ".map", pid, own)
               : NULL;
}

static void propose_jit_maps(struct candidates *candidates, const struct symbols *symbols,
                             const struct module *module)
{
    propose_rooted(candidates, symbols, module->path, true);
    propose(candidates, path_in_container(module));
}

/* Any given map counts, since only the whole recording tells whose it is. */
bool jit_map_exists(const struct symbols *symbols, const struct module *module)
{
    vec_each (binary, &symbols->binaries)
        if (binary->jit_map)
            return true;
    AUTO_CANDIDATES candidates = {0};
    propose_jit_maps(&candidates, symbols, module);
    vec_each (path, &candidates.paths)
        if (!access(*path, F_OK))
            return true;
    return false;
}

static const struct listing *find_jit_map(const struct symbols *symbols,
                                          struct loaded_module *loaded)
{
    const struct module *module = &loaded->module;
    vec_each (binary, &symbols->binaries)
        if (binary->jit_map && binary_has_name_of(binary, module))
            return binary->jit_map;
    vec_each (binary, &symbols->binaries)
        if (is_map_of(symbols, binary, module))
            return binary->jit_map;
    if (module->is_guest)
        return NULL;
    AUTO_CANDIDATES candidates = {0};
    propose_jit_maps(&candidates, symbols, module);
    vec_each (path, &candidates.paths) {
        struct error error;
        if ((loaded->jit_map = listing_find(*path, LISTING_JIT, &error)))
            break;
        note_unusable(loaded, *path, &error);
    }
    return loaded->jit_map;
}

static u64 end_of(const struct listed_symbol *symbol)
{
    return symbol->start + symbol->size;
}

static int compare_lines(const void *left, const void *right)
{
    return COMPARE(((const struct listed_symbol *)left)->line,
                   ((const struct listed_symbol *)right)->line);
}

/* Adds what can still be seen of lines that overlap, when each is laid over those before it. */
static void add_visible(struct loaded_module *loaded, struct listed_symbol *lines, size_t count,
                        struct region extent)
{
    /* One whose start was taken is gone altogether. They are still in the order of their starts. */
    for (size_t i = 0; i + 1 < count; i++) {
        if (lines[i].start == lines[i + 1].start) {
            loaded->overlaps += strcmp(lines[i].name, lines[i + 1].name) != 0;
            lines[i].size = 0;
        }
    }
    qsort(lines, count, sizeof *lines, compare_lines);
    struct layouts layouts = {0};
    u32 layout = 0;
    for (u32 i = 0; i < count; i++) {
        struct region below = {.end = UINT64_MAX};
        loaded->overlaps +=
            lines[i].size && (layout_find(&layouts, layout, lines[i].start, &below) ||
                              below.end < end_of(&lines[i]));
        layout = layout_insert(&layouts, layout,
                               (struct region){lines[i].start, end_of(&lines[i]), .module = i});
    }
    for (u64 at = extent.start; at < extent.end;) {
        struct region piece = {.end = UINT64_MAX};
        if (layout_find(&layouts, layout, at, &piece))
            symtab_add(&loaded->table,
                       (struct listed_symbol){at, piece.end - at, lines[piece.module].name});
        at = piece.end;
    }
    layouts_free(&layouts);
}

/* A compiler reuses the memory of code that it has thrown away. */
static void let_later_lines_win(struct loaded_module *loaded)
{
    symtab_sort(&loaded->table);
    struct symtab sorted = loaded->table;
    struct listed_symbol *lines = sorted.listed.items;
    loaded->table = (struct symtab){0};
    for (size_t first = 0, end; first < sorted.listed.count; first = end) {
        struct region extent = {lines[first].start, end_of(&lines[first])};
        for (end = first + 1; end < sorted.listed.count && lines[end].start < extent.end; end++)
            extent.end = MAX(extent.end, end_of(&lines[end]));
        if (end - first == 1)
            symtab_add(&loaded->table, lines[first]);
        else
            add_visible(loaded, &lines[first], end - first, extent);
    }
    symtab_free(&sorted);
}

void load_jit_map(const struct symbols *symbols, struct loaded_module *loaded)
{
    const struct listing *map = find_jit_map(symbols, loaded);
    if (!map)
        return;
    set_source(loaded, SOURCE_JIT_MAP, map->path);
    vec_each (entry, &map->entries) {
        struct listed_symbol symbol = entry->symbol;
        symbol.line = (u32)(entry - map->entries.items);
        symtab_add(&loaded->table, symbol);
    }
    if (!is_first_revision(symbols->catalog))
        let_later_lines_win(loaded);
}

void load_jitdump(const struct symbols *symbols, struct loaded_module *loaded)
{
    AUTO_CANDIDATES candidates = {0};
    vec_each (binary, &symbols->binaries)
        if (binary_has_name_of(binary, &loaded->module))
            propose(&candidates, xstrdup(binary->path));
    propose_rooted(&candidates, symbols, loaded->module.path, false);
    vec_each (path, &candidates.paths) {
        struct error error;
        if (!may_be_recorded_file(symbols, loaded, *path))
            continue;
        if ((loaded->jit_code = jit_code_open(*path, &loaded->table, &error))) {
            set_source(loaded, SOURCE_JITDUMP, *path);
            return;
        }
        note_unusable(loaded, *path, &error);
    }
}

bool is_jitted_path(const char *path)
{
    return !strncmp(path_basename(path), "jitted-", 7);
}

void park_jitted(struct loaded_module *loaded, struct elf_file *file)
{
    struct image image = {file};
    image_list_symbols(&image, &loaded->table);
    vec_each (symbol, &loaded->table.listed)
        symbol->name = symtab_keep(&loaded->table, xstrdup(symbol->name));
    const struct segment *code = file->segments.items;
    loaded->parked = (struct parked){code->offset, code->size, code->address,
                                     elf_file_section_bytes(file, ".debug_line").size};
    loaded->is_parked = true;
    set_source(loaded, SOURCE_SYMTAB, file->path);
    elf_file_close(file);
}

void unpark_jitted(const struct symbols *symbols, struct loaded_module *loaded)
{
    pthread_mutex_lock(&loaded->lock);
    struct elf_file *file = loaded->is_parked ? try_module_file(loaded, source_path(loaded)) : NULL;
    if (file)
        vec_push(&loaded->images, open_image(symbols, loaded, file));
    loaded->is_parked = false;
    pthread_mutex_unlock(&loaded->lock);
}
