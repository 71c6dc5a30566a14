#include "symbols/units.h"

#include <dwarf.h>
#include <sys/stat.h>

#include "symbols/inlines.h"
#include "symbols/lines.h"
#include "symbols/search.h"

struct units {
    VEC(struct unit) list;
    struct code_ranges ranges;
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
    free(units);
}

/* libdw opens whatever is at the path of a .dwo, and a FIFO would block it. */
static bool names_regular_file(Dwarf_Die *skeleton)
{
    Dwarf_Attribute attribute;
    const char *directory = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    const char *name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute));
    if (!name)
        name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
    if (!name || (*name != '/' && !directory))
        return false;
    AUTO_FREE char *path = *name == '/' ? xstrdup(name) : xasprintf("%s/%s", directory, name);
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode);
}

bool unit_root(struct unit *unit, Dwarf_Die *root)
{
    *root = unit->die;
    if (!unit->is_split)
        return true;
    bool found = names_regular_file(&unit->die) &&
                 !dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, root, NULL, NULL, NULL) && root->cu;
    unit->image->lacks_split_dwarf |= !found;
    return found;
}
