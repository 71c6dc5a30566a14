#include "model/edge_table.h"

#include "base/text.h"

#define GUEST_PREFIX "guest-"
/* A kernel's offsets are addresses, so one from a table needs some: those of x86-64 without KASLR.
 */
#define USUAL_KERNEL_ADDRESS 0xffffffff81000000

static const char *const nameless_spaces[FIRST_NAMED_MODULE] = {
    [MODULE_UNKNOWN] = "unmapped",
    [MODULE_BARE_USER] = "bare",
    [MODULE_BARE_KERNEL] = "bare-kernel",
    [MODULE_BARE_GUEST_KERNEL] = "guest-bare-kernel",
};

static const char *const named_spaces[] = {
    [MODULE_KIND_NONE] = "data",
    [MODULE_KIND_FILE] = "file",
    [MODULE_KIND_JIT] = "jit",
    [MODULE_KIND_KERNEL] = "kernel",
    [MODULE_KIND_KERNEL_MODULE] = "module",
};

const char *edge_column_name(enum edge_column column)
{
    static const char *const names[EDGE_COLUMNS] = {
        "edges_version",
        "event",
        "kind",
        "type",
        "from_space",
        "from_build_id",
        "from_dso",
        "from_offset",
        "to_space",
        "to_build_id",
        "to_dso",
        "to_offset",
        "entry_space",
        "entry_build_id",
        "entry_dso",
        "entry_offset",
        "count",
        "prediction_count",
        "mispredict_count",
        "cycle_count",
        "timed_count",
    };
    return names[column];
}

const char *edge_kind_name(enum edge_kind kind)
{
    static const char *const names[EDGE_KINDS] = {
        "branch",          "not_taken",         "wrong_path",      "range",
        "range_to_kernel", "range_over_kernel", "range_of_repeat",
    };
    return names[kind];
}

enum edge_kind edge_kind_of(const struct edge *edge)
{
    if (edge->is_range)
        return edge->spans_kernel    ? EDGE_RANGE_OVER_KERNEL
               : edge->enters_kernel ? EDGE_RANGE_TO_KERNEL
               : edge->is_repeat     ? EDGE_RANGE_OF_REPEAT
                                     : EDGE_RANGE;
    return branch_speculation(edge->flags) == SPECULATION_WRONG_PATH ? EDGE_WRONG_PATH
           : edge->flags & BRANCH_NOT_TAKEN                          ? EDGE_NOT_TAKEN
                                                                     : EDGE_BRANCH;
}

struct edge edge_of_kind(enum edge_kind kind, enum branch_type type)
{
    if (kind >= EDGE_RANGE)
        return (struct edge){.is_range = true,
                             .spans_kernel = kind == EDGE_RANGE_OVER_KERNEL,
                             .enters_kernel = kind == EDGE_RANGE_TO_KERNEL,
                             .is_repeat = kind == EDGE_RANGE_OF_REPEAT};
    u64 flags = (u64)MIN(type, BRANCH_EXTENDED) << BRANCH_TYPE_SHIFT;
    if (type > BRANCH_EXTENDED)
        flags |= (u64)(type - BRANCH_EXTENDED - 1) << BRANCH_NEW_TYPE_SHIFT;
    if (kind == EDGE_WRONG_PATH)
        flags |= (u64)SPECULATION_WRONG_PATH << BRANCH_SPECULATION_SHIFT;
    return (struct edge){.flags = flags | (kind == EDGE_NOT_TAKEN ? BRANCH_NOT_TAKEN : 0)};
}

void put_edge_space(struct buffer *out, const struct catalog *catalog, u32 number)
{
    if (number < FIRST_NAMED_MODULE) {
        put_text(out, nameless_spaces[number]);
        return;
    }
    const struct module *module = catalog_module(catalog, number);
    put_format(out, "%s%s", module->is_guest ? GUEST_PREFIX : "", named_spaces[module->kind]);
    if (edge_origin(module))
        put_format(out, "+%s", module->anchor);
}

u64 edge_origin(const struct module *module)
{
    return module->kind == MODULE_KIND_KERNEL && module->anchor ? module->address : 0;
}

/* Version 1 has the boot's own addresses, as in kernel:_text=0xffffffff9f000000. */
static bool parse_boot(char *text, struct module *module)
{
    char *equals = strrchr(text, '=');
    if (!equals)
        return false;
    *equals = 0;
    return parse_u64(span_of(equals + 1), 16, &module->address);
}

static bool parse_anchor(char mark, char *text, struct module *module, u64 *origin)
{
    if (module->kind != MODULE_KIND_KERNEL)
        return false;
    module->anchor = text;
    if (mark == ':')
        return parse_boot(text, module);
    *origin = module->address = USUAL_KERNEL_ADDRESS;
    return *text;
}

bool parse_edge_space(char *text, struct module *module, u32 *number, u64 *origin)
{
    *origin = 0;
    for (*number = 0; *number < FIRST_NAMED_MODULE; ++*number)
        if (!strcasecmp(text, nameless_spaces[*number]))
            return true;
    module->is_guest = !strncasecmp(text, GUEST_PREFIX, strlen(GUEST_PREFIX));
    text += module->is_guest ? strlen(GUEST_PREFIX) : 0;
    char *end = text + strcspn(text, ":+"), mark = *end;
    *end = 0;
    for (size_t kind = 0; kind < ARRAY_SIZE(named_spaces); kind++) {
        module->kind = (enum module_kind)kind;
        if (!strcasecmp(text, named_spaces[kind]))
            return !mark || parse_anchor(mark, end + 1, module, origin);
    }
    return false;
}
