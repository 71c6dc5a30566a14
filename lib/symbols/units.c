#include "symbols/units.h"

#include <dwarf.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mapped.h"
#include "symbols/inlines.h"
#include "symbols/lines.h"
#include "symbols/search.h"

struct units {
    VEC(struct unit) list;
    struct code_ranges ranges;
    /* libdw looks for a .dwo beside the file only if it was given that file's descriptor. */
    Dwarf *located;
    char *folder; /* of that file; NULL until it is needed */
};

bool read_code_ranges(struct image *image, Dwarf_Die *die, size_t index, struct code_ranges *ranges)
{
    Dwarf_Addr base, start, end;
    ptrdiff_t at = 0;
    while ((at = dwarf_ranges(die, at, &base, &start, &end)) > 0) {
        if (!image->range_allowance)
            return false;
        image->range_allowance--;
        /* Code that the linker dropped is left at address 0 or 1. */
        if (start > 1 && start < end)
            vec_push(&ranges->list, (struct code_range){start, end, index});
    }
    return !at;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct code_range *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->index, a->index);
}

void sort_code_ranges(struct code_ranges *ranges)
{
    vec_sort(&ranges->list, compare_ranges);
}

const struct code_range *code_range_at(const struct code_ranges *ranges, u64 address)
{
    const struct code_range *range = vec_floor(&ranges->list, address);
    return range && address < range->end ? range : NULL;
}

/* From the units themselves, because clang writes no .debug_aranges. */
static struct units *index_units(struct image *image)
{
    struct units *units = NEW(struct units);
    Dwarf *dwarf = image_dwarf(image);
    if (!dwarf || !image_has_debug_info(image))
        return units;
    Dwarf_Die die;
    u8 type;
    int status;
    for (Dwarf_CU *cu = NULL;
         !(status = dwarf_get_units(dwarf, cu, &cu, NULL, &type, &die, NULL));) {
        image->has_broken_dwarf |= dwarf_tag(&die) == DW_TAG_invalid;
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        image->has_broken_dwarf |=
            !read_code_ranges(image, &die, units->list.count, &units->ranges);
        vec_push(&units->list, (struct unit){image, die, type == DW_UT_skeleton});
    }
    image->has_broken_dwarf |= status < 0;
    /* The linker keeps the first unit's copy of an inline function, and the first one wins here. */
    sort_code_ranges(&units->ranges);
    return units;
}

struct unit *unit_at(struct image *image, u64 address)
{
    if (!image->units) {
        pthread_mutex_lock(&image->lock);
        if (!image->units)
            image->units = index_units(image);
        pthread_mutex_unlock(&image->lock);
    }
    struct units *units = image->units;
    const struct code_range *range = code_range_at(&units->ranges, address);
    return range ? &units->list.items[range->index] : NULL;
}

void units_free(struct units *units)
{
    if (!units)
        return;
    vec_each (unit, &units->list) {
        line_table_free(unit->lines);
        unit_functions_free(unit->functions);
    }
    vec_free(&units->list);
    vec_free(&units->ranges.list);
    dwarf_end(units->located);
    free(units->folder);
    free(units);
}

static void locate(struct units *units, const struct image *image)
{
    AUTO_FREE char *path = realpath((image->debug ? image->debug : image->file)->path, NULL);
    int fd = path ? open_regular_file(path) : -1;
    units->folder = xstrdup(path ? dirname(path) : "");
    if (fd < 0)
        return;
    units->located = dwarf_begin(fd, DWARF_C_READ);
    if (units->located)
        elf_cntl(dwarf_getelf(units->located), ELF_C_FDDONE);
    close(fd);
}

static char *path_under(const char *folder, const char *path)
{
    return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", folder, path);
}

/* libdw opens whatever is at the paths that it tries for a .dwo, and a FIFO would block it. */
static bool is_safe_to_find(Dwarf_Die *skeleton, const char *folder)
{
    Dwarf_Attribute attribute;
    const char *directory = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    const char *name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute));
    if (!name)
        name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
    if (!name)
        return false;
    AUTO_FREE char *built_in = path_under(folder, directory ? directory : ".");
    const char *const folders[] = {folder, built_in};
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        AUTO_FREE char *path = path_under(folders[i], name);
        struct stat status;
        if (!stat(path, &status) && !S_ISREG(status.st_mode))
            return false;
    }
    return true;
}

static u64 unit_id(const Dwarf_Die *die)
{
    u64 id = 0;
    dwarf_cu_info(die->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

bool unit_root(struct unit *unit, Dwarf_Die *root)
{
    *root = unit->die;
    if (!unit->is_split)
        return true;
    struct units *units = unit->image->units;
    if (!units->folder)
        locate(units, unit->image);
    Dwarf_Die skeleton;
    if (!dwarf_offdie(units->located, dwarf_dieoffset(&unit->die), &skeleton) ||
        unit_id(&skeleton) != unit_id(&unit->die))
        skeleton = unit->die;
    bool found = is_safe_to_find(&skeleton, units->folder) &&
                 !dwarf_cu_info(skeleton.cu, NULL, NULL, NULL, root, NULL, NULL, NULL) && root->cu;
    unit->image->lacks_split_dwarf |= !found;
    return found;
}

const char *unit_producer(struct unit *unit)
{
    Dwarf_Die root;
    Dwarf_Attribute attribute;
    pthread_mutex_lock(&unit->image->lock);
    const char *producer = unit_root(unit, &root)
                               ? dwarf_formstring(dwarf_attr(&root, DW_AT_producer, &attribute))
                               : NULL;
    pthread_mutex_unlock(&unit->image->lock);
    return producer;
}
