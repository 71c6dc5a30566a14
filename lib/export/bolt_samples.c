#include "export/bolt_samples.h"

#include "base/map.h"
#include "symbols/elf_symbols.h"
#include "symbols/image.h"
#include "symbols/search.h"

/* As BOLT calls a function. It numbers the local symbols of each name from 1, by address. */
struct bolt_name {
    u64 start;
    const char *name;
    u32 number; /* 0 unless it is local */
    bool is_function;
};

struct bolt_names {
    VEC(struct bolt_name) list;
};

static int compare_names(const void *left, const void *right)
{
    const struct bolt_name *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : strcmp(a->name, b->name);
}

/* Keeps the functions, by address. BOLT knows a function by any of its names. */
static void number_locals(struct bolt_names *names)
{
    vec_sort(&names->list, compare_names);
    struct pool pool = {0};
    MAP(const char *, u32) counts = {0};
    size_t kept = 0;
    vec_each (name, &names->list) {
        if (name->number)
            name->number = ++*map_put(&counts, pool_intern(&pool, span_of(name->name)));
        if (name->is_function)
            names->list.items[kept++] = *name;
    }
    names->list.count = kept;
    map_free(&counts);
    pool_free(&pool);
}

/* BOLT reads only the file's own symbol table. A line break cannot be written. */
static struct bolt_names list_names(const struct target *target)
{
    struct bolt_names names = {0};
    struct elf_symbols symbols;
    if (!elf_symbols_open(&symbols, target_image(target)->file, SHT_SYMTAB))
        return names;
    GElf_Sym symbol;
    const char *name;
    for (size_t i = 0; (name = elf_symbols_get(&symbols, i, &symbol)); i++)
        if (*name && !strchr(name, '\n') && symbol.st_shndx != SHN_UNDEF &&
            GELF_ST_TYPE(symbol.st_info) != STT_FILE)
            vec_push(&names.list, (struct bolt_name){symbol.st_value, name,
                                                     GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
                                                     GELF_ST_TYPE(symbol.st_info) == STT_FUNC});
    number_locals(&names);
    return names;
}

static const struct bolt_name *name_at(const struct bolt_names *names, const struct target *target,
                                       u64 address)
{
    const struct symbol *function = target_function(target, address);
    const struct bolt_name *name = function ? vec_floor(&names->list, function->start) : NULL;
    return name && name->start == function->start ? name : NULL;
}

static void put_escaped(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (*text == ' ' || *text == '\\')
            put_char(out, '\\');
        put_char(out, *text);
    }
}

/* BOLT weighs a block's samples by its size if they are of cycles or instructions. */
static void put_header(struct buffer *out, const char *event)
{
    put_format(out, "no_lbr %.*s:\n", (int)strcspn(event, " \n"), event);
}

static void put_arguments(struct buffer *out, const char *binary, const char *profile,
                          const char *result)
{
    put_format(out, "%s -o %s --data=%s --reorder-blocks=ext-tsp --split-functions", binary, result,
               profile);
}

bool write_bolt_samples(struct export_run *run, const struct sampled *samples, struct error *error)
{
    struct bolt_names names = list_names(run->target);
    struct buffer *out = &run->output->buffer;
    u64 named = 0, nameless = 0;
    vec_each (sample, &samples->addresses.list) {
        const struct bolt_name *name = name_at(&names, run->target, sample->from);
        if (name && !named)
            put_header(out, export_event_name(run, samples->event));
        *(name ? &named : &nameless) += sample->count;
        if (!name)
            continue;
        put_text(out, "1 ");
        put_escaped(out, name->name);
        if (name->number)
            put_format(out, "/%u", name->number);
        put_format(out, " %" PRIx64 " %" PRIu64 "\n", sample->from - name->start, sample->count);
        output_pace(run->output);
    }
    vec_free(&names.list);
    remark_count(&run->remarks, "samples left out because their code has no symbol", nameless, "");
    run->put_arguments = put_arguments;
    return named || fail(error,
                         "the export would be empty: BOLT places samples by symbol, and %s "
                         "has none for them; do not strip it",
                         run->target->path);
}
