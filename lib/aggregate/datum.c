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
        return pack(mapping < FIRST_NAMED_MODULE ? mapping : mapped->namesake, 0, 0);
    bool is_split = variable.symbol->size <= BIT(OFFSET_BITS);
    return pack(place.module, variable.number + 1,
                is_split ? place.offset - variable.symbol->start : 0);
}

datum whole_datum(datum what)
{
    return what >> OFFSET_BITS << OFFSET_BITS;
}

static const char *mapping_name(const struct catalog *catalog, u32 number)
{
    const struct module *module = catalog_module(catalog, number);
    if (number == MODULE_BARE_KERNEL || (module->kind == MODULE_KIND_KERNEL && !module->is_guest))
        return "[kernel]";
    if (number < FIRST_NAMED_MODULE)
        return NULL;
    bool is_nameless = !*module->path || span_starts_with(span_of(module->path), "//anon");
    return is_nameless || module->kind == MODULE_KIND_JIT ? "[anon]" : module->path;
}

bool put_datum(struct buffer *out, struct symbols *symbols, datum what)
{
    u32 module = (u32)(what >> MODULE_SHIFT), number = (u32)bits_of(what, OFFSET_BITS, NUMBER_BITS);
    const char *name =
        number ? symbols_name(symbols, variable_symbol(symbols, module, number - 1), NAME_SHORT)
               : mapping_name(symbols_catalog(symbols), module);
    put_text(out, name ? name : "");
    if (what != whole_datum(what))
        put_format(out, "+0x%" PRIx64, what - whole_datum(what));
    return name;
}
