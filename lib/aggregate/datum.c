#include "aggregate/datum.h"

#include "symbols/variables.h"

/* From the lowest bit up: the offset, the variable's number plus one, and the module. A variable
 * that is too large for the offset is not split, or each element of an array would be a row. */
enum {
    OFFSET_BITS = 12,
    NUMBER_BITS = 28,
    MODULE_SHIFT = OFFSET_BITS + NUMBER_BITS
};

static datum pack(u32 module, u64 number, u64 offset)
{
    return (u64)module << MODULE_SHIFT | number << OFFSET_BITS | offset;
}

#define ANONYMOUS pack(MODULE_UNKNOWN, 1, 0)
#define KERNEL pack(MODULE_BARE_KERNEL, 0, 0)

/* Mappings that have one name on screen are one datum. */
static datum mapping_datum(const struct catalog *catalog, u32 number)
{
    const struct module *module = catalog_module(catalog, number);
    if (module->kind == MODULE_KIND_KERNEL && !module->is_guest)
        return KERNEL;
    if (number < FIRST_NAMED_MODULE)
        return pack(MODULE_UNKNOWN, 0, 0);
    bool is_nameless = !*module->path || !strncmp(module->path, "//anon", strlen("//anon"));
    return is_nameless || module->kind == MODULE_KIND_JIT ? ANONYMOUS
                                                          : pack(module->namesake, 0, 0);
}

datum find_datum(struct symbols *symbols, struct scan_worker *worker, const struct sample *sample)
{
    const struct catalog *catalog = symbols_catalog(symbols);
    locator_enter(&worker->locator, sample);
    const struct data_origin *origin =
        find_data_origin(&worker->data_origins, &worker->locator, catalog, sample->address);
    u32 mapping = data_mapping(origin, sample->address);
    const struct module *mapped = catalog_module(catalog, mapping);
    struct place place = {origin->code.module, sample->address + origin->code.bias};
    /* Unmapping is not recorded, so fresh memory may lie where a library's data once did. */
    bool is_anonymous = mapping >= FIRST_NAMED_MODULE && mapped->kind == MODULE_KIND_NONE;
    struct variable variable;
    if (!origin->has_owner || !find_variable(symbols, place, &variable) ||
        (is_anonymous && !variable.is_zeroed) || variable.number + 1 >= BIT(NUMBER_BITS) - 1)
        return mapping_datum(catalog, mapping);
    bool is_split = variable.symbol->size <= BIT(OFFSET_BITS);
    return pack(place.module, variable.number + 1,
                is_split ? place.offset - variable.symbol->start : 0);
}

datum whole_datum(datum what)
{
    return what >> OFFSET_BITS << OFFSET_BITS;
}

static u32 module_of(datum what)
{
    return (u32)(what >> MODULE_SHIFT);
}

/* The variable's number plus one, or 0 for a mapping. */
static u32 variable_of(datum what)
{
    return what == ANONYMOUS ? 0 : (u32)bits_of(what, OFFSET_BITS, NUMBER_BITS);
}

static const char *name_of(struct symbols *symbols, datum what)
{
    u32 module = module_of(what), variable = variable_of(what);
    if (variable)
        return symbols_name(symbols, variable_symbol(symbols, module, variable - 1), NAME_SHORT);
    if (module >= FIRST_NAMED_MODULE)
        return catalog_module(symbols_catalog(symbols), module)->path;
    return what == KERNEL ? "[kernel]" : what == ANONYMOUS ? "[anon]" : NULL;
}

bool put_datum(struct buffer *out, struct symbols *symbols, datum what)
{
    const char *name = name_of(symbols, what);
    put_text(out, name ? name : "");
    if (what != whole_datum(what))
        put_format(out, "+0x%" PRIx64, what - whole_datum(what));
    return name;
}

const char *datum_file(const struct catalog *catalog, datum what)
{
    bool has_file = variable_of(what) && module_of(what) >= FIRST_NAMED_MODULE;
    return has_file ? path_basename(catalog_module(catalog, module_of(what))->path) : NULL;
}
