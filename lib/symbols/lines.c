#include "symbols/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "symbols/search.h"

/* Holds until the next row. Number 0 is code that has no line, or no code. */
struct row {
    u64 address;
    struct source_line line;
};

struct unit {
    Dwarf_Die die;
    atomic_bool is_read;
    VEC(struct row) rows;
};

struct unit_range {
    u64 start, end;
    size_t unit;
};

struct line_index {
    VEC(struct unit) units;
    VEC(struct unit_range) ranges;
};

static int compare_ranges(const void *left, const void *right)
{
    const struct unit_range *a = left, *b = right;
    /* The linker keeps the first unit's copy of an inline function, so that one sorts last and
     * wins. */
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->unit, a->unit);
}

/* From the units themselves, because clang writes no .debug_aranges. */
static struct line_index *index_units(struct image *image)
{
    struct line_index *index = NEW(struct line_index);
    Dwarf *dwarf = image_dwarf(image);
    /* Units may share a list of ranges, so the file's size does not bound them by itself. */
    size_t allowance = (image->debug ? image->debug : image->file)->bytes.size;
    Dwarf_Die die;
    u8 type;
    for (Dwarf_CU *cu = NULL; dwarf && !dwarf_get_units(dwarf, cu, &cu, NULL, &type, &die, NULL);) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        Dwarf_Addr base, start, end;
        for (ptrdiff_t at = 0;
             allowance && (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
            allowance--;
            /* Code that the linker dropped is left at address 0 or 1. */
            if (start > 1 && start < end)
                vec_push(&index->ranges, (struct unit_range){start, end, index->units.count});
        }
        vec_push(&index->units, (struct unit){.die = die});
    }
    vec_sort(&index->ranges, compare_ranges);
    return index;
}

static const char *keep_path(struct source_paths *paths, const char *directory, const char *name)
{
    bool joins = directory && *directory == '/' && *name != '/';
    while (joins && !strncmp(name, "./", 2))
        name += 2;
    AUTO_FREE char *path = joins ? xasprintf("%s/%s", directory, name) : xstrdup(name);
    pthread_mutex_lock(&paths->lock);
    const char *kept = pool_intern(&paths->pool, span_of(path));
    pthread_mutex_unlock(&paths->lock);
    return kept;
}

static void read_rows(struct unit *unit, struct source_paths *paths)
{
    Dwarf_Lines *lines;
    size_t count;
    if (dwarf_getsrclines(&unit->die, &lines, &count))
        return;
    Dwarf_Attribute attribute;
    const char *directory = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    struct hashmap kept_paths;
    hashmap_init(&kept_paths, 1, 1);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        struct row row = {0};
        int number;
        bool ends;
        if (dwarf_lineaddr(line, &row.address) || dwarf_lineno(line, &number) ||
            dwarf_lineendsequence(line, &ends))
            continue;
        const char *name = ends || number <= 0 ? NULL : dwarf_linesrc(line, NULL, NULL);
        if (name) {
            u64 *path = hashmap_put(&kept_paths, &(u64){(uintptr_t)name});
            if (!*path)
                *path = (uintptr_t)keep_path(paths, directory, name);
            row.line = (struct source_line){(const char *)*path, (unsigned)number};
        }
        if (unit->rows.count && vec_last(&unit->rows)->address == row.address)
            unit->rows.count--;
        vec_push(&unit->rows, row);
    }
    hashmap_free(&kept_paths);
}

bool image_line(struct image *image, u64 address, struct source_paths *paths,
                struct source_line *line)
{
    if (!image->lines) {
        pthread_mutex_lock(&image->lock);
        if (!image->lines)
            image->lines = index_units(image);
        pthread_mutex_unlock(&image->lock);
    }
    struct line_index *index = image->lines;
    const struct unit_range *range = vec_floor(&index->ranges, address);
    if (!range || address >= range->end)
        return false;
    struct unit *unit = &index->units.items[range->unit];
    if (!unit->is_read) {
        pthread_mutex_lock(&image->lock);
        if (!unit->is_read)
            read_rows(unit, paths);
        unit->is_read = true;
        pthread_mutex_unlock(&image->lock);
    }
    const struct row *row = vec_floor(&unit->rows, address);
    if (!row || !row->line.number)
        return false;
    *line = row->line;
    return true;
}

void line_index_free(struct line_index *index)
{
    if (!index)
        return;
    vec_each (unit, &index->units)
        vec_free(&unit->rows);
    vec_free(&index->units);
    vec_free(&index->ranges);
    free(index);
}
