#include "symbols/symtab.h"

#include "symbols/demangle.h"
#include "symbols/search.h"

enum {
    LONGEST_COMPARED = 4096
};

void symtab_add(struct symtab *table, struct listed_symbol symbol)
{
    symbol.size = MIN(symbol.size, UINT64_MAX - symbol.start);
    vec_push(&table->listed, symbol);
}

const char *symtab_keep(struct symtab *table, char *name)
{
    vec_push(&table->made_names, name);
    return name;
}

/* A stable radix sort by start: several times faster than qsort, which start-up time would show. */
void symtab_sort(struct symtab *table)
{
    enum {
        BITS = 11
    };
    size_t count = table->listed.count;
    struct listed_symbol *from = table->listed.items;
    u64 varying = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying |= from[i].start ^ from[0].start;
        sorted &= from[i - 1].start <= from[i].start;
    }
    if (sorted)
        return;
    struct listed_symbol *to = xcalloc(count, sizeof *to);
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += BITS) {
        size_t next[(1 << BITS) + 1] = {0};
        for (size_t i = 0; i < count; i++)
            next[bits_of(from[i].start, shift, BITS) + 1]++;
        for (size_t digit = 1; digit < ARRAY_SIZE(next); digit++)
            next[digit] += next[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[next[bits_of(from[i].start, shift, BITS)]++] = from[i];
        struct listed_symbol *spare = from;
        from = to;
        to = spare;
    }
    free(to);
    table->listed.items = from;
    table->listed.capacity = count;
}

/* Equal names, or variants of one constructor or destructor: most aliases, and not worth
 * demangling. */
static bool read_alike(const char *a, const char *b)
{
    size_t same = 0;
    while (same < LONGEST_COMPARED && a[same] && a[same] == b[same])
        same++;
    if (a[same] == b[same])
        return true;
    return same && a[same] && b[same] && (a[same - 1] == 'C' || a[same - 1] == 'D') &&
           !strncmp(a + same + 1, b + same + 1, LONGEST_COMPARED);
}

/* Fewer leading underscores count most, then length. */
static i64 name_merit(const char *raw_name)
{
    AUTO_FREE char *demangled = *raw_name == '_' ? demangle(raw_name, false) : NULL;
    const char *name = demangled ? demangled : raw_name;
    i64 underscores = 0;
    while (underscores < LONGEST_COMPARED && name[underscores] == '_')
        underscores++;
    return (i64)strnlen(name, LONGEST_COMPARED) - underscores * 2 * LONGEST_COMPARED;
}

/*
 * Chooses as perf does, so that both tools give one function the same name. There, of the aliases
 * that have no size, only the one listed last is stretched to the next symbol and so gains one.
 */
static bool is_better_alias(const struct listed_symbol *later, const struct listed_symbol *best,
                            bool is_last)
{
    if (!later->name || !best->name)
        return later->name;
    if (later->supersedes)
        return true;
    bool has_extent = !later->unsized || is_last;
    if (has_extent == best->unsized)
        return has_extent;
    if (later->binding != best->binding)
        return later->binding > best->binding;
    return !read_alike(later->name, best->name) && name_merit(later->name) > name_merit(best->name);
}

static void choose_among_aliases(struct symtab *table)
{
    const struct listed_symbol *listed = table->listed.items;
    size_t count = table->listed.count;
    vec_reserve(&table->entries, count);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && listed[end].start == listed[first].start;)
            end++;
        size_t last_named = end - 1;
        while (last_named > first && !listed[last_named].name)
            last_named--;
        const struct listed_symbol *best = &listed[first];
        for (size_t i = first + 1; i < end; i++)
            if (is_better_alias(&listed[i], best, i == last_named))
                best = &listed[i];
        for (size_t i = first; i < end; i++)
            if (listed[i].name && &listed[i] != best && !best->supersedes)
                vec_push(&table->aliases, (struct alias){best->start, listed[i].name});
        u64 size = best->size;
        if (best->unsized && end < count)
            size = MIN(size, listed[end].start - best->start);
        if (best->name && size)
            vec_push(&table->entries, (struct symtab_entry){{best->start, size, best->name}});
    }
}

static u64 end_of(const struct symtab_entry *entry)
{
    return entry->symbol.start + entry->symbol.size;
}

static void begin_stretch(struct symtab *table, u64 start, const struct symtab_entry *entry)
{
    if (table->stretches.count && vec_last(&table->stretches)->start == start)
        table->stretches.count--;
    vec_push(&table->stretches, (struct stretch){start, entry});
}

/* Where symbols overlap, the one that starts later wins until it ends. */
static void lay_out_stretches(struct symtab *table)
{
    VEC(const struct symtab_entry *) open = {0};
    vec_reserve(&table->stretches, 2 * table->entries.count);
    for (size_t i = 0; i <= table->entries.count; i++) {
        const struct symtab_entry *next =
            i < table->entries.count ? &table->entries.items[i] : NULL;
        while (open.count && (!next || end_of(*vec_last(&open)) <= next->symbol.start)) {
            u64 end = end_of(*vec_last(&open));
            while (open.count && end_of(*vec_last(&open)) <= end)
                open.count--;
            begin_stretch(table, end, open.count ? *vec_last(&open) : NULL);
        }
        if (next) {
            vec_push(&open, next);
            begin_stretch(table, next->symbol.start, next);
        }
    }
    vec_free(&open);
}

static void put_up_signposts(struct symtab *table)
{
    const struct stretch *stretches = table->stretches.items;
    size_t count = table->stretches.count;
    if (!count)
        return;
    u64 extent = stretches[count - 1].start - stretches[0].start;
    while (extent >> table->step_bits > count)
        table->step_bits++;
    u32 at = 0;
    for (u64 step = 0; step <= extent >> table->step_bits; step++) {
        while (at + 1 < count &&
               stretches[at + 1].start - stretches[0].start <= step << table->step_bits)
            at++;
        vec_push(&table->signposts, at);
    }
    vec_push(&table->signposts, (u32)count - 1);
}

void symtab_seal(struct symtab *table)
{
    symtab_sort(table);
    choose_among_aliases(table);
    vec_free(&table->listed);
    lay_out_stretches(table);
    put_up_signposts(table);
}

void symtab_entry_free(struct symtab_entry *entry)
{
    for (size_t style = 0; style < ARRAY_SIZE(entry->demangled); style++)
        free(atomic_load_explicit(&entry->demangled[style], memory_order_relaxed));
}

void symtab_free(struct symtab *table)
{
    vec_each (entry, &table->entries)
        symtab_entry_free(entry);
    vec_each (name, &table->made_names)
        free(*name);
    vec_free(&table->listed);
    vec_free(&table->entries);
    vec_free(&table->aliases);
    vec_free(&table->stretches);
    vec_free(&table->signposts);
    vec_free(&table->made_names);
}

/* NULL before the first. */
static ALWAYS_INLINE const struct stretch *find_stretch(const struct symtab *table, u64 offset)
{
    const struct stretch *stretches = table->stretches.items;
    if (!table->stretches.count || offset < stretches[0].start)
        return NULL;
    u64 step = (offset - stretches[0].start) >> table->step_bits;
    const u32 *signpost = &table->signposts.items[MIN(step, table->signposts.count - 2)];
    return last_at_or_below(stretches + signpost[0], signpost[1] - signpost[0] + 1,
                            sizeof *stretches, offset);
}

static const struct symbol *symbol_of(const struct stretch *stretch)
{
    return stretch && stretch->entry ? &stretch->entry->symbol : NULL;
}

const struct symbol *symtab_find(const struct symtab *table, u64 offset)
{
    return symbol_of(find_stretch(table, offset));
}

struct named_stretch symtab_stretch(const struct symtab *table, u64 offset)
{
    const struct stretch *stretch = find_stretch(table, offset);
    size_t next = stretch ? (size_t)(stretch - table->stretches.items) + 1 : 0;
    return (struct named_stretch){
        stretch ? stretch->start : 0,
        next < table->stretches.count ? table->stretches.items[next].start - 1 : UINT64_MAX,
        stretch ? stretch->entry : NULL};
}

size_t symtab_aliases(const struct symtab *table, u64 start, const struct alias **first)
{
    const struct alias *last = vec_floor(&table->aliases, start);
    if (!last || last->start != start)
        return 0;
    for (*first = last; *first > table->aliases.items && (*first)[-1].start == start;)
        --*first;
    return (size_t)(last - *first) + 1;
}

const char *symtab_demangled(const struct symbol *symbol, enum name_style style)
{
    if (!looks_mangled(symbol->raw_name))
        return symbol->raw_name;
    _Atomic(char *) *kept = &((struct symtab_entry *)(uintptr_t)symbol)->demangled[style];
    char *name = atomic_load_explicit(kept, memory_order_acquire);
    if (!name) {
        char *fresh = demangle(symbol->raw_name, style == NAME_FULL);
        fresh = fresh ? fresh : xstrdup("");
        if (atomic_compare_exchange_strong(kept, &name, fresh))
            name = fresh;
        else
            free(fresh);
    }
    return *name ? name : symbol->raw_name;
}
