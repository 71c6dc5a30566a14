#include "symbols/inlines.h"

#include <dwarf.h>

#include "symbols/search.h"

/* Real DIEs nest a few dozen deep. The limit bounds the recursion. */
enum {
    DEEPEST_DIE = 400
};

enum {
    AT_DISCRIMINATOR = 0x2136 /* DW_AT_GNU_discriminator, which older dwarf.h lacks */
};

#define NO_CALL SIZE_MAX

/* Holds until the next one. */
struct call_stretch {
    u64 start;
    const struct inlined_call *call; /* the innermost, or NULL */
};

struct function_calls {
    VEC(struct inlined_call) list; /* a call comes before those inlined into it */
    VEC(struct call_stretch) stretches;
};

struct real_function {
    Dwarf_Die die;
    _Atomic(struct function_calls *) calls;
    _Atomic(struct outline *) outline;
};

struct unit_functions {
    VEC(struct real_function) list;
    struct code_ranges ranges;
};

/* GCC describes a lambda's code inside its class, and that inside the function that holds it. */
static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block;
}

static bool list_functions(struct image *image, Dwarf_Die *parent, unsigned depth,
                           struct unit_functions *functions)
{
    Dwarf_Die die;
    int status = depth < DEEPEST_DIE ? dwarf_child(parent, &die) : -1;
    for (; !status; status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram &&
            (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges))) {
            /* It is listed first, since the ranges before a fault stay and refer to it. */
            vec_push(&functions->list, (struct real_function){die});
            if (!read_code_ranges(image, &die, functions->list.count - 1, &functions->ranges))
                return false;
        }
        if (tag == DW_TAG_invalid ||
            (may_hold_functions(tag) && !list_functions(image, &die, depth + 1, functions)))
            return false;
    }
    return status > 0;
}

/* If the unit is broken, the functions that came before the fault are still good. */
static struct unit_functions *read_functions(struct unit *unit)
{
    struct unit_functions *functions = NEW(struct unit_functions);
    Dwarf_Die root;
    if (unit_root(unit, &root) && !list_functions(unit->image, &root, 0, functions))
        unit->image->has_broken_dwarf = true;
    sort_code_ranges(&functions->ranges);
    return functions;
}

struct call_reader {
    struct unit *unit;
    struct function_calls *calls;
    VEC(size_t) outers;        /* by call, since the list moves as it grows */
    struct code_ranges ranges; /* in the order of the calls */
};

static u32 number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : (u32)value;
}

static bool add_call(struct call_reader *reader, Dwarf_Die *die, size_t outer)
{
    struct image *image = reader->unit->image;
    const struct declaration *callee = declaration_for(image, die);
    if (!callee || !read_code_ranges(image, die, reader->calls->list.count, &reader->ranges))
        return false;
    vec_push(&reader->calls->list, (struct inlined_call){callee, NULL, reader->unit,
                                                         number_attribute(die, DW_AT_call_file),
                                                         number_attribute(die, DW_AT_call_line),
                                                         number_attribute(die, AT_DISCRIMINATOR)});
    vec_push(&reader->outers, outer);
    return true;
}

static bool list_calls(struct call_reader *reader, Dwarf_Die *parent, size_t outer, unsigned depth)
{
    Dwarf_Die die;
    int status = depth < DEEPEST_DIE ? dwarf_child(parent, &die) : -1;
    for (; !status; status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        bool is_call = tag == DW_TAG_inlined_subroutine;
        bool is_block =
            tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
        if (tag == DW_TAG_invalid || (is_call && !add_call(reader, &die, outer)))
            return false;
        if ((is_call || is_block) &&
            !list_calls(reader, &die, is_call ? reader->calls->list.count - 1 : outer, depth + 1))
            return false;
    }
    return status > 0;
}

static int compare_stretches(const void *a, const void *b)
{
    return COMPARE(((const struct call_stretch *)a)->start,
                   ((const struct call_stretch *)b)->start);
}

static size_t stretch_index(const struct function_calls *calls, u64 address)
{
    return (size_t)((const struct call_stretch *)vec_floor(&calls->stretches, address) -
                    calls->stretches.items);
}

/* `skips` leads from each stretch towards the first at or after it that has no call yet. */
static size_t first_vacant(size_t *skips, size_t index)
{
    while (skips[index] != index)
        index = skips[index] = skips[skips[index]];
    return index;
}

/*
 * Cuts the code at every end of a range, and gives each piece to the last call that covers it,
 * which is the innermost. Going backwards, each piece is visited once however the ranges overlap.
 */
static void lay_out_calls(struct function_calls *calls, const struct code_ranges *ranges)
{
    vec_each (range, &ranges->list) {
        vec_push(&calls->stretches, (struct call_stretch){range->start});
        vec_push(&calls->stretches, (struct call_stretch){range->end});
    }
    vec_sort(&calls->stretches, compare_stretches);
    AUTO_FREE size_t *skips = xcalloc(calls->stretches.count, sizeof *skips);
    for (size_t i = 0; i < calls->stretches.count; i++)
        skips[i] = i;
    for (size_t i = ranges->list.count; i--;) {
        const struct code_range *range = &ranges->list.items[i];
        size_t at = stretch_index(calls, range->start), end = stretch_index(calls, range->end);
        while ((at = first_vacant(skips, at)) < end) {
            calls->stretches.items[at].call = &calls->list.items[range->index];
            skips[at] = at + 1;
        }
    }
}

/* A function with any fault gets no calls at all: those that were read could lack their callees. */
static struct function_calls *read_calls(struct unit *unit, Dwarf_Die *function)
{
    struct function_calls *calls = NEW(struct function_calls);
    struct call_reader reader = {unit, calls};
    if (list_calls(&reader, function, NO_CALL, 0)) {
        for (size_t i = 0; i < reader.outers.count; i++)
            if (reader.outers.items[i] != NO_CALL)
                calls->list.items[i].outer = &calls->list.items[reader.outers.items[i]];
        lay_out_calls(calls, &reader.ranges);
    } else {
        unit->image->has_broken_dwarf = true;
    }
    vec_free(&reader.outers);
    vec_free(&reader.ranges.list);
    return calls;
}

static struct real_function *real_function_at(struct unit *unit, u64 address)
{
    if (!unit->functions) {
        pthread_mutex_lock(&unit->image->lock);
        if (!unit->functions)
            unit->functions = read_functions(unit);
        pthread_mutex_unlock(&unit->image->lock);
    }
    struct unit_functions *functions = unit->functions;
    const struct code_range *range = code_range_at(&functions->ranges, address);
    return range ? &functions->list.items[range->index] : NULL;
}

const struct inlined_call *inlined_call_until(struct unit *unit, u64 address, u64 *end)
{
    struct real_function *function = real_function_at(unit, address);
    if (!function)
        return NULL;
    if (!function->calls) {
        pthread_mutex_lock(&unit->image->lock);
        if (!function->calls)
            function->calls = read_calls(unit, &function->die);
        pthread_mutex_unlock(&unit->image->lock);
    }
    const struct function_calls *calls = function->calls;
    const struct call_stretch *stretch = vec_floor(&calls->stretches, address);
    size_t next = stretch ? (size_t)(stretch - calls->stretches.items) + 1 : 0;
    if (next < calls->stretches.count)
        *end = MIN(*end, calls->stretches.items[next].start);
    return stretch ? stretch->call : NULL;
}

const struct inlined_call *inlined_call_at(struct unit *unit, u64 address)
{
    return inlined_call_until(unit, address, &(u64){0});
}

static struct outline *read_outline(struct unit *unit, Dwarf_Die *function)
{
    struct outline *outline = NEW(struct outline);
    outline->unit = unit;
    if (read_code_ranges(unit->image, function, 0, &outline->ranges))
        outline->declaration = declaration_for(unit->image, function);
    else
        unit->image->has_broken_dwarf = true;
    return outline;
}

const struct outline *outline_at(struct unit *unit, u64 address)
{
    struct real_function *function = real_function_at(unit, address);
    if (!function)
        return NULL;
    if (!function->outline) {
        pthread_mutex_lock(&unit->image->lock);
        if (!function->outline)
            function->outline = read_outline(unit, &function->die);
        pthread_mutex_unlock(&unit->image->lock);
    }
    const struct outline *outline = function->outline;
    return outline->declaration ? outline : NULL;
}

void unit_functions_free(struct unit_functions *functions)
{
    if (!functions)
        return;
    vec_each (function, &functions->list) {
        struct function_calls *calls = function->calls;
        if (calls) {
            vec_free(&calls->list);
            vec_free(&calls->stretches);
            free(calls);
        }
        struct outline *outline = function->outline;
        if (outline)
            vec_free(&outline->ranges.list);
        free(outline);
    }
    vec_free(&functions->list);
    vec_free(&functions->ranges.list);
    free(functions);
}
