#include "aggregate/disassembly.h"

#include "symbols/code_file.h"

#define COLD_MARK ".cold"

struct code code_at(const struct disassembler *disassembler, struct place place)
{
    struct code_reader reader = symbols_code_reader(disassembler->symbols);
    struct code code = {.address = place.offset};
    struct span all;
    u64 start, address;
    if (!reader.read(reader.context, place, &all, &start) || place.offset - start >= all.size)
        return code;
    code.bytes =
        (struct span){all.data + (place.offset - start), all.size - (place.offset - start)};
    struct code_file file = symbols_code_file(disassembler->symbols, place);
    code.set =
        file.path ? instruction_set_for(file.machine, file.big_endian) : disassembler->fallback;
    if (symbols_address(disassembler->symbols, place, &address))
        code.address = address;
    return code;
}

bool next_instruction(struct code *code, struct instruction *instruction)
{
    if (!code->set || !code->bytes.size)
        return false;
    *instruction = decode_instruction(code->set, code->bytes, code->address);
    code->bytes.data += instruction->length;
    code->bytes.size -= instruction->length;
    code->address += instruction->length;
    return true;
}

struct code part_code(const struct disassembler *disassembler, const struct part *part)
{
    struct code code = code_at(disassembler, part->start);
    code.bytes.size = MIN(code.bytes.size, part->size);
    return code;
}

const char *cold_mark(const struct symbol *symbol)
{
    const char *mark = symbol->raw_name ? strstr(symbol->raw_name, COLD_MARK) : NULL;
    return mark && strchr(".", mark[strlen(COLD_MARK)]) ? mark : NULL;
}

static bool is_cold_part_of(const struct symbol *cold, const struct symbol *hot)
{
    const char *mark = cold_mark(cold);
    return mark && hot->raw_name &&
           span_equals((struct span){(const u8 *)cold->raw_name, (size_t)(mark - cold->raw_name)},
                       hot->raw_name);
}

void parts_add_function(struct parts *parts, struct symbols *symbols, struct place place)
{
    const struct symbol *symbol = symbols_function(symbols, place);
    if (!symbol)
        return;
    struct part part = {{place.module, symbol->start}, symbol->size, cold_mark(symbol)};
    if (!parts->list.count || !same_place(vec_last(&parts->list)->start, part.start))
        vec_push(&parts->list, part);
}

static int compare_parts(const void *a, const void *b)
{
    return order_places(((const struct part *)a)->start, ((const struct part *)b)->start);
}

static void sort_parts(struct parts *parts)
{
    vec_sort(&parts->list, compare_parts);
    size_t kept = 0;
    vec_each (part, &parts->list) {
        struct part *last = kept ? &parts->list.items[kept - 1] : NULL;
        if (last && same_place(last->start, part->start))
            continue;
        if (last && last->start.module == part->start.module)
            last->size = MIN(last->size, part->start.offset - last->start.offset);
        parts->list.items[kept++] = *part;
    }
    parts->list.count = kept;
}

/* Static functions may share a name, so it takes a jump between two parts to join them. */
static void add_relatives(struct parts *parts, const struct disassembler *disassembler,
                          struct part part)
{
    const struct symbol *own = symbols_function(disassembler->symbols, part.start);
    struct code code = part_code(disassembler, &part);
    u64 start = code.address;
    for (struct instruction jump; own && next_instruction(&code, &jump);) {
        if (!jump.has_target || !type_is_jump(jump.type) || jump.target - start < part.size)
            continue;
        struct place target = {part.start.module, part.start.offset + jump.target - start};
        const struct symbol *other = symbols_function(disassembler->symbols, target);
        if (other && (is_cold_part_of(other, own) || is_cold_part_of(own, other)))
            parts_add_function(parts, disassembler->symbols, target);
    }
}

void parts_complete(struct parts *parts, const struct disassembler *disassembler)
{
    sort_parts(parts);
    for (size_t i = 0, count = parts->list.count; i < count; i++)
        add_relatives(parts, disassembler, parts->list.items[i]);
    sort_parts(parts);
}

/* By its bounds, which is enough to spare loading the symbols of most other files. */
static bool has_module(const struct parts *parts, u32 module)
{
    return parts->list.count && module >= parts->list.items->start.module &&
           module <= vec_last(&parts->list)->start.module;
}

bool parts_add_cold(struct parts *parts, const struct disassembler *disassembler,
                    const struct place *places, size_t count)
{
    struct parts candidates = {0}, relatives = {0};
    for (size_t i = 0; i < count; i++)
        if (has_module(parts, places[i].module) && !part_at(parts, places[i]))
            parts_add_function(&candidates, disassembler->symbols, places[i]);
    sort_parts(&candidates);
    size_t kept = 0;
    vec_each (candidate, &candidates.list) {
        relatives.list.count = 0;
        if (candidate->is_cold)
            add_relatives(&relatives, disassembler, *candidate);
        if (relatives.list.count && part_at(parts, relatives.list.items->start))
            candidates.list.items[kept++] = *candidate;
    }
    for (size_t i = 0; i < kept; i++)
        vec_push(&parts->list, candidates.list.items[i]);
    sort_parts(parts);
    vec_free(&candidates.list);
    vec_free(&relatives.list);
    return kept;
}

static int compare_with_part(const void *key, const void *item)
{
    const struct place *place = key;
    const struct part *part = item;
    int order = order_places(*place, part->start);
    bool is_inside =
        place->module == part->start.module && place->offset - part->start.offset < part->size;
    return order > 0 && is_inside ? 0 : order;
}

const struct part *part_at(const struct parts *parts, struct place place)
{
    return parts->list.count ? bsearch(&place, parts->list.items, parts->list.count,
                                       sizeof(struct part), compare_with_part)
                             : NULL;
}
