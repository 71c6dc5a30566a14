#include "decoders/pt/filters.h"

#include "base/text.h"

static bool parse_filter(struct address_filter *filter, struct span text)
{
    struct span word = span_next_word(&text, " /");
    bool stops = span_equals(word, "stop") || span_equals(word, "tracestop");
    if (stops || span_equals(word, "filter"))
        word = span_next_word(&text, " /");
    *filter = (struct address_filter){.stops = stops};
    if (!parse_u64(word, 0, &filter->start) ||
        !parse_u64(span_next_word(&text, " /@"), 0, &filter->size))
        return false;
    filter->path = span_trim(span_next_word(&text, "@"));
    return filter->size && !span_trim(text).size;
}

bool filters_parse(struct address_filters *filters, struct span text)
{
    struct address_filters parsed = {0};
    *filters = parsed;
    for (struct span item; (item = span_next_word(&text, ",")).size;)
        if (parsed.count == MAX_FILTERS || !parse_filter(&parsed.list[parsed.count++], item))
            return false;
    *filters = parsed;
    return parsed.count;
}

static bool holds(const struct address_filter *filter, const struct catalog *catalog, u64 address,
                  struct place place)
{
    if (!filter->path.size)
        return address - filter->start < filter->size;
    return place.offset - filter->start < filter->size &&
           span_equals(filter->path, catalog_module(catalog, place.module)->path);
}

bool filters_exclude(const struct address_filters *filters, const struct catalog *catalog,
                     u64 address, struct place place)
{
    bool has_ranges = false, is_inside = false;
    for (size_t i = 0; i < filters->count; i++) {
        const struct address_filter *filter = &filters->list[i];
        bool is_held = holds(filter, catalog, address, place);
        if (is_held && filter->stops)
            return true;
        has_ranges |= !filter->stops;
        is_inside |= is_held;
    }
    return has_ranges && !is_inside;
}
