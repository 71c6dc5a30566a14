#include "symbols/source_map.h"

#include "symbols/search.h"

const struct outline *source_function_at(struct image *image, u64 address)
{
    struct unit *unit = unit_at(image, address);
    return unit ? outline_at(unit, address) : NULL;
}

/* The last row at or before the address, or NULL. */
static const struct program_row *row_at(struct source_map *map, struct unit *unit, u64 address)
{
    if (map->unit != unit) {
        map->unit = unit;
        map->has_failed |= !unit_rows(unit, &map->rows);
    }
    return vec_floor(&map->rows.list, address);
}

u32 source_opening_line(struct source_map *map, const struct outline *function)
{
    u64 entry = function->ranges.list.items->start;
    const struct program_row *row = row_at(map, function->unit, entry);
    while (row && row > map->rows.list.items && row[-1].address == entry && row[-1].number)
        row--;
    return row ? row->number : 0;
}

bool source_stretch_at(struct source_map *map, const struct outline *function, u64 address,
                       u64 limit, struct source_stretch *stretch)
{
    if (outline_at(function->unit, address) != function)
        return false;
    const struct program_row *row = row_at(map, function->unit, address);
    size_t next = row ? (size_t)(row - map->rows.list.items) + 1 : 0;
    if (next < map->rows.list.count)
        limit = MIN(limit, map->rows.list.items[next].address);
    const struct inlined_call *call = inlined_call_until(map->unit, address, &limit);
    *stretch =
        (struct source_stretch){limit, call, row ? row->number : 0, row ? row->discriminator : 0};
    return true;
}

void source_map_free(struct source_map *map)
{
    vec_free(&map->rows.list);
}
