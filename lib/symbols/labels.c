#include "symbols/labels.h"

#include "model/jitdump.h"
#include "symbols/inlined_names.h"

static const struct symbol *symbol_of(struct symbols *symbols, struct function function)
{
    if (function.kind == FUNCTION_INLINED)
        return &function.inlined->entry.symbol;
    return function.kind == FUNCTION_SYMBOL ? symbols_function(symbols, function_place(function))
                                            : NULL;
}

const char *function_name(struct symbols *symbols, struct function function)
{
    const struct symbol *symbol = symbol_of(symbols, function);
    return symbol                                ? symbols_name(symbols, symbol, NAME_SHORT)
           : function.kind == FUNCTION_TRUNCATED ? TRUNCATED_LABEL
                                                 : NULL;
}

const char *location_name(struct symbols *symbols, const struct location *location)
{
    if (location->call)
        return function_name(symbols, location_function(location));
    return location->symbol ? symbols_name(symbols, location->symbol, NAME_SHORT) : NULL;
}

const char *function_raw_name(struct symbols *symbols, struct function function)
{
    const struct symbol *symbol = symbol_of(symbols, function);
    return symbol ? symbol->raw_name : function_name(symbols, function);
}

bool is_one_in_source(struct symbols *symbols, struct function a, struct function b)
{
    if (a.module != b.module || (a.kind != FUNCTION_INLINED && b.kind != FUNCTION_INLINED))
        return same_function(a, b);
    const char *first = function_raw_name(symbols, a), *second = function_raw_name(symbols, b);
    return first && second && !strcmp(first, second);
}

static void put_signature(struct buffer *out, struct symbols *symbols, struct function function)
{
    const struct symbol *symbol = symbol_of(symbols, function);
    const char *name = function_name(symbols, function);
    const char *full = symbol ? symbols_name(symbols, symbol, NAME_FULL) : name;
    /* Rust's mangling has only a hash for the generic arguments, and DWARF spells them out. */
    bool is_hashed = !strncmp(full, name, strlen(name)) && !strncmp(full + strlen(name), "::h", 3);
    if (is_hashed && symbol && function.kind == FUNCTION_INLINED && function.inlined->own_name) {
        const char *own_name = function.inlined->own_name;
        put_format(out, "%s%s", name, own_name + strcspn(own_name, "<"));
    } else {
        put_text(out, full);
    }
}

static void put_origin(struct buffer *out, struct symbols *symbols, struct function function)
{
    if (function.kind == FUNCTION_INLINED && function.inlined->line)
        put_format(out, " [line %u]", function.inlined->line);
    if (function.kind != FUNCTION_SYMBOL)
        return;
    struct location entry =
        resolve(symbols, function_place(function), RESOLVE_INLINED | RESOLVE_LINES);
    while (location_step_out(symbols, &entry))
        continue;
    put_text(out, " [");
    if (entry.line.number)
        put_format(out, "%s@", path_basename(entry.line.file));
    put_address(out, function.offset);
    put_char(out, ']');
}

void put_function_form(struct buffer *out, struct symbols *symbols, struct function function,
                       enum label_form form)
{
    if (form == LABEL_NAME)
        put_text(out, function_name(symbols, function));
    else
        put_signature(out, symbols, function);
    if (form == LABEL_ORIGIN)
        put_origin(out, symbols, function);
}

int compare_functions(struct function a, struct function b)
{
    if (a.module != b.module || a.kind != b.kind)
        return a.module != b.module ? COMPARE(a.module, b.module) : COMPARE(a.kind, b.kind);
    if (a.kind != FUNCTION_INLINED)
        return COMPARE(a.offset, b.offset);
    int order = strcmp(a.inlined->entry.symbol.raw_name, b.inlined->entry.symbol.raw_name);
    return order ? order : COMPARE(a.inlined->line, b.inlined->line);
}

void labeller_free(struct labeller *labeller)
{
    map_free(&labeller->functions);
    map_free(&labeller->modules.tails);
    map_free(&labeller->sources.tails);
    pool_free(&labeller->texts);
}

static const struct module *module_of(const struct labeller *labeller, u32 module)
{
    return catalog_module(symbols_catalog(labeller->symbols), module);
}

void labeller_add_function(struct labeller *labeller, struct function function)
{
    const struct module *module = module_of(labeller, function.module);
    if (function.module >= FIRST_NAMED_MODULE)
        map_put(&labeller->modules.tails, module->path);
    /* Generated code of one name is one method that was compiled again. */
    bool is_generated = module->kind == MODULE_KIND_JIT || is_jitdump_path(module->path);
    if ((function.kind == FUNCTION_SYMBOL && !is_generated &&
         function_raw_name(labeller->symbols, function)) ||
        function.kind == FUNCTION_INLINED)
        map_put(&labeller->functions, function);
}

void labeller_add_source(struct labeller *labeller, const char *path)
{
    if (path)
        map_put(&labeller->sources.tails, path);
}

struct namesake {
    struct function function;
    const char *name;
    const char *label;
};

static int compare_names(const void *left, const void *right)
{
    const struct namesake *a = left, *b = right;
    if (a->function.module != b->function.module)
        return COMPARE(a->function.module, b->function.module);
    return strcmp(a->name, b->name);
}

static int compare_namesakes(const void *left, const void *right)
{
    int order = compare_names(left, right);
    return order ? order
                 : compare_functions(((const struct namesake *)left)->function,
                                     ((const struct namesake *)right)->function);
}

static const char *form_of(struct labeller *labeller, struct function function,
                           enum label_form form)
{
    AUTO_BUFFER text = {0};
    put_function_form(&text, labeller->symbols, function, form);
    return pool_intern(&labeller->texts, buffer_span(&text));
}

/* A function and its own inlined copy are no overloads, even if only one has a signature. */
static bool has_overloads(struct labeller *labeller, const struct namesake *group, size_t count)
{
    const struct namesake *first = NULL;
    for (const struct namesake *each = group; each < group + count; each++) {
        if (!strcmp(each->label, each->name))
            continue;
        first = first ? first : each;
        if (each->label != first->label &&
            strcmp(function_raw_name(labeller->symbols, each->function),
                   function_raw_name(labeller->symbols, first->function)) != 0)
            return true;
    }
    return false;
}

struct label_use {
    const char *label;
    u64 kind;
};

static void tell_apart(struct labeller *labeller, struct namesake *group, size_t count)
{
    MAP(struct label_use, size_t) uses = {0};
    for (struct namesake *each = group; each < group + count; each++)
        each->label = form_of(labeller, each->function, LABEL_SIGNATURE);
    bool needs_signatures = has_overloads(labeller, group, count);
    for (struct namesake *each = group; each < group + count; each++) {
        if (!needs_signatures)
            each->label = form_of(labeller, each->function, LABEL_NAME);
        ++*map_put(&uses, {each->label, each->function.kind});
    }
    for (struct namesake *each = group; each < group + count; each++) {
        /* Constructors have several linkage names, which are one function once inlined. */
        bool has_origin = each->function.kind == FUNCTION_SYMBOL || each->function.inlined->line;
        if (has_origin && *map_put(&uses, {each->label, each->function.kind}) > 1)
            each->label = form_of(labeller, each->function, LABEL_ORIGIN);
        *map_put(&labeller->functions, each->function) = each->label;
    }
    map_free(&uses);
}

static void settle_functions(struct labeller *labeller)
{
    VEC(struct namesake) all = {0};
    map_each (entry, &labeller->functions)
        vec_push(&all, (struct namesake){entry->key, function_name(labeller->symbols, entry->key)});
    vec_sort(&all, compare_namesakes);
    for (size_t first = 0, end; first < all.count; first = end) {
        for (end = first + 1;
             end < all.count && !compare_names(&all.items[first], &all.items[end]);)
            end++;
        if (end - first > 1)
            tell_apart(labeller, &all.items[first], end - first);
    }
    vec_free(&all);
}

static size_t common_ending(struct span a, struct span b)
{
    size_t size = 0;
    while (size < MIN(a.size, b.size) && a.data[a.size - 1 - size] == b.data[b.size - 1 - size])
        size++;
    return size;
}

static int compare_backwards(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    size_t same = common_ending(*a, *b);
    if (same == MIN(a->size, b->size))
        return COMPARE(a->size, b->size);
    return COMPARE(a->data[a->size - 1 - same], b->data[b->size - 1 - same]);
}

/* The fewest whole parts at the end of `path` that `other` does not end with. */
static const char *distinct_tail(struct span path, struct span other)
{
    const char *text = (const char *)path.data, *tail = path_basename(text);
    if (strcmp(tail, path_basename((const char *)other.data)) != 0)
        return tail;
    const char *differing = text + path.size - common_ending(path, other);
    if (differing > text && (*differing == '/' || differing < tail))
        differing--;
    while (differing > text && differing[-1] != '/')
        differing--;
    return differing;
}

/* Sorted from their ends, the paths that are most like one are its neighbours. */
static void settle_paths(struct path_labels *labels)
{
    VEC(struct span) paths = {0};
    map_each (entry, &labels->tails)
        vec_push(&paths, span_of(entry->key));
    vec_sort(&paths, compare_backwards);
    vec_each (path, &paths) {
        const char *tail = path_basename((const char *)path->data);
        const char *before = path > paths.items ? distinct_tail(*path, path[-1]) : tail;
        const char *after = path < vec_last(&paths) ? distinct_tail(*path, path[1]) : tail;
        *map_put(&labels->tails, (const char *)path->data) = MIN(before, after);
    }
    vec_free(&paths);
}

void labeller_settle(struct labeller *labeller)
{
    settle_functions(labeller);
    settle_paths(&labeller->modules);
    settle_paths(&labeller->sources);
}

static const char *path_label(const struct path_labels *labels, const char *path)
{
    const char *const *tail = map_get(&labels->tails, path);
    return tail && *tail ? *tail : path_basename(path);
}

const char *module_label(const struct labeller *labeller, u32 module)
{
    return path_label(&labeller->modules, module_of(labeller, module)->path);
}

static void put_unnamed(struct buffer *out, const struct labeller *labeller,
                        struct function function)
{
    const char *file = module_label(labeller, function.module);
    if (function.kind == FUNCTION_UNNAMED) {
        put_format(out, *file == '[' ? "%s" : "[%s]", file);
        return;
    }
    if (function.module >= FIRST_NAMED_MODULE) {
        put_text(out, file);
        put_char(out, '+');
    }
    put_address(out, function.offset);
}

void put_function_label(struct buffer *out, const struct labeller *labeller,
                        struct function function)
{
    const char *const *longer = map_get(&labeller->functions, function);
    const char *label = longer && *longer ? *longer : function_name(labeller->symbols, function);
    if (label)
        put_text(out, label);
    else
        put_unnamed(out, labeller, function);
}

void put_place_label(struct buffer *out, const struct labeller *labeller, struct place place)
{
    struct function function = function_at(labeller->symbols, place);
    if (!function_raw_name(labeller->symbols, function))
        function = function_of_place(place);
    put_function_label(out, labeller, function);
    if (place.offset != function.offset) {
        put_char(out, '+');
        put_address(out, place.offset - function.offset);
    }
}

void put_line_label(struct buffer *out, const struct labeller *labeller, struct source_line line)
{
    put_text(out, path_label(&labeller->sources, line.file));
    put_char(out, ':');
    put_decimal(out, line.number);
}
