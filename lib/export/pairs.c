#include "export/pairs.h"

enum {
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS,
    FEW = 24,
};

static bool precedes(const struct address_pair *a, const struct address_pair *b)
{
    return a->from != b->from ? a->from < b->from : a->to < b->to;
}

static void sort_few(struct address_pair *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct address_pair item = items[i];
        size_t at = i;
        for (; at && precedes(&item, &items[at - 1]); at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

static size_t digit_of(const struct address_pair *pair, bool by_from, unsigned shift)
{
    return (by_from ? pair->from : pair->to) >> shift & (DIGITS - 1);
}

/*
 * A radix sort on the highest bits that differ, since qsort takes longer over a large program's
 * pairs than counting them did. It goes at most 16 levels deep.
 */
static void sort_many(struct address_pair *items, struct address_pair *spare, size_t count)
{
    u64 from_bits = 0, to_bits = 0;
    for (size_t i = 1; i < count; i++) {
        from_bits |= items[i].from ^ items->from;
        to_bits |= items[i].to ^ items->to;
    }
    if (!from_bits && !to_bits)
        return;
    unsigned width = 64 - (unsigned)__builtin_clzll(from_bits ? from_bits : to_bits);
    unsigned shift = width > DIGIT_BITS ? width - DIGIT_BITS : 0;
    size_t borders[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        borders[digit_of(&items[i], from_bits, shift) + 1]++;
    for (size_t digit = 0; digit < DIGITS; digit++)
        borders[digit + 1] += borders[digit];
    for (size_t i = 0; i < count; i++)
        spare[borders[digit_of(&items[i], from_bits, shift)]++] = items[i];
    memcpy(items, spare, count * sizeof *items);
    for (size_t digit = 0, begin = 0; digit < DIGITS; begin = borders[digit++]) {
        size_t size = borders[digit] - begin;
        if (size > FEW)
            sort_many(items + begin, spare, size);
        else
            sort_few(items + begin, size);
    }
}

void sort_pairs(struct address_pairs *pairs)
{
    if (!pairs->list.count)
        return;
    AUTO_FREE struct address_pair *spare = xreallocarray(NULL, pairs->list.count, sizeof *spare);
    sort_many(pairs->list.items, spare, pairs->list.count);
}

void merge_pairs(struct address_pairs *pairs)
{
    struct address_pair *items = pairs->list.items;
    size_t kept = 0;
    for (size_t i = 0; i < pairs->list.count; i++) {
        if (kept && same_pair(&items[kept - 1], &items[i])) {
            items[kept - 1].count += items[i].count;
            items[kept - 1].mispredicts += items[i].mispredicts;
        } else {
            items[kept++] = items[i];
        }
    }
    pairs->list.count = kept;
}
