#include "symbols/inlined_names.h"

#include <dwarf.h>

#include "base/map.h"
#include "symbols/search.h"

enum {
    MOST_REFERENCES = 8,
    MOST_CAPTURES = 64,
    MOST_SCOPES = 32,
    LONGEST_NAME = 8192
};

/* Where in memory the DIEs directly under one lie, in rising order. */
struct children {
    VEC(u64) addresses;
};

struct function_identity {
    const char *name; /* pooled */
    u64 line;
};

struct inlined_names {
    struct pool names;
    MAP(struct function_identity, struct inlined_function *) functions;
    MAP(void *, struct declaration *) by_origin;
    MAP(void *, struct children) children;
};

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool follow(Dwarf_Die *die, unsigned reference)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    bool leads_on =
        dwarf_attr(die, reference, &attribute) && dwarf_formref_die(&attribute, &target);
    if (leads_on)
        *die = target;
    return leads_on;
}

/* Only a declaration stands inside its namespace and class. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    for (int i = 0; i < MOST_REFERENCES; i++)
        if (!follow(&die, DW_AT_abstract_origin) && !follow(&die, DW_AT_specification))
            break;
    return die;
}

/* A DIE does not know its parent, so it is found from the top. Returns false if `scope` lacks it.
 */
static bool descend_towards(struct inlined_names *names, Dwarf_Die *scope, const Dwarf_Die *target)
{
    struct children *children = map_put(&names->children, scope->addr);
    Dwarf_Die child;
    if (!children->addresses.count)
        for (int status = dwarf_child(scope, &child); !status;
             status = dwarf_siblingof(&child, &child))
            vec_push(&children->addresses, (uintptr_t)child.addr);
    const u64 *found = vec_floor(&children->addresses, (uintptr_t)target->addr);
    return found &&
           dwarf_die_addr_die(dwarf_cu_getdwarf(target->cu), (void *)(uintptr_t)*found, scope);
}

static void put_scope(struct buffer *out, Dwarf_Die *scope, const char *function)
{
    int tag = dwarf_tag(scope);
    const char *name = text_attribute(scope, DW_AT_name);
    if (tag == DW_TAG_lexical_block)
        return;
    if (name)
        put_format(out, "%.*s::", LONGEST_NAME, name);
    else if (tag == DW_TAG_namespace)
        put_text(out, "(anonymous namespace)::");
    else
        put_text(out, span_starts_with(span_of(function), "operator()") ? "{lambda}::"
                                                                        : "{unnamed type}::");
}

/*
 * GCC gives no linkage name to what is local to a unit, such as a lambda and every template that is
 * instantiated with one. Returns the line of the declaration, or of the nearest scope that has one.
 */
static int put_qualified_name(struct inlined_names *names, struct buffer *out, Dwarf_Die origin,
                              const char *name)
{
    Dwarf_Die declaration = declaration_of(origin), scope;
    int line = 0;
    bool has_scope = dwarf_diecu(&declaration, &scope, NULL, NULL);
    for (int depth = 0; has_scope && depth < MOST_SCOPES; depth++) {
        has_scope = descend_towards(names, &scope, &declaration) && scope.addr != declaration.addr;
        if (has_scope) {
            put_scope(out, &scope, name);
            dwarf_decl_line(&scope, &line);
        }
    }
    put_format(out, "%.*s", LONGEST_NAME, name);
    dwarf_decl_line(&origin, &line);
    return line;
}

/* GCC gives a lambda no line. Its class has that of the closing bracket, and each capture its own.
 */
static unsigned line_of_lambda(struct inlined_names *names, Dwarf_Die origin)
{
    Dwarf_Die declaration = declaration_of(origin), scope, inner, member;
    if (!dwarf_diecu(&declaration, &scope, NULL, NULL))
        return 0;
    inner = scope;
    for (int depth = 0; depth < MOST_SCOPES && descend_towards(names, &inner, &declaration) &&
                        inner.addr != declaration.addr;
         depth++)
        scope = inner;
    int first = 0, line;
    dwarf_decl_line(&scope, &first);
    for (int status = first ? dwarf_child(&scope, &member) : 1, left = MOST_CAPTURES;
         !status && left--; status = dwarf_siblingof(&member, &member))
        if (dwarf_tag(&member) == DW_TAG_member && !dwarf_decl_line(&member, &line) && line)
            first = MIN(first, line);
    return (unsigned)first;
}

static struct declaration *read_declaration(struct inlined_names *names, Dwarf_Die *origin)
{
    const char *own_name = text_attribute(origin, DW_AT_name);
    const char *linkage_name = text_attribute(origin, DW_AT_linkage_name);
    if (!linkage_name)
        linkage_name = text_attribute(origin, DW_AT_MIPS_linkage_name);
    if (!linkage_name && !own_name)
        return NULL;

    AUTO_BUFFER name = {0};
    int line = 0;
    if (linkage_name)
        put_format(&name, "%.*s", LONGEST_NAME, linkage_name);
    else
        line = put_qualified_name(names, &name, *origin, own_name);
    /* Static functions of different files can have one linkage name. */
    if (linkage_name && !strncmp(linkage_name, "_ZL", 3))
        dwarf_decl_line(origin, &line);
    const char *pooled = pool_intern(&names->names, buffer_span(&name));
    struct inlined_function **function = map_put(&names->functions, {pooled, (unsigned)line});
    if (!*function) {
        *function = NEW(struct inlined_function);
        **function = (struct inlined_function){{{.raw_name = pooled}}, own_name, (unsigned)line};
    }
    int own_line = 0;
    dwarf_decl_line(origin, &own_line);
    struct declaration *declaration = NEW(struct declaration);
    *declaration =
        (struct declaration){*function, linkage_name, (unsigned)own_line,
                             own_line ? (unsigned)own_line : line_of_lambda(names, *origin),
                             dwarf_hasattr_integrate(origin, DW_AT_artificial)};
    return declaration;
}

const struct declaration *declaration_for(struct image *image, Dwarf_Die *die)
{
    if (!image->inlined_names)
        image->inlined_names = NEW(struct inlined_names);
    Dwarf_Die origin = *die;
    if (dwarf_tag(die) == DW_TAG_inlined_subroutine)
        follow(&origin, DW_AT_abstract_origin);
    struct declaration **declaration = map_put(&image->inlined_names->by_origin, origin.addr);
    if (!*declaration)
        *declaration = read_declaration(image->inlined_names, &origin);
    return *declaration;
}

void inlined_names_free(struct inlined_names *names)
{
    if (!names)
        return;
    map_each (function, &names->functions) {
        symtab_entry_free(&function->value->entry);
        free(function->value);
    }
    map_each (origin, &names->by_origin)
        free(origin->value);
    map_each (scope, &names->children)
        vec_free(&scope->value.addresses);
    map_free(&names->functions);
    map_free(&names->by_origin);
    map_free(&names->children);
    pool_free(&names->names);
    free(names);
}
