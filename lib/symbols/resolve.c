#include "symbols/resolve.h"

#include "symbols/go_table.h"
#include "symbols/inlines.h"
#include "symbols/store.h"

enum {
    CACHE_BITS = 13
};

_Static_assert(sizeof(struct function) == 16, "a function is a key, so it must have no padding");

/* For code whose lines are not in DWARF. */
static struct source_line other_line(struct symbols *symbols, struct place place)
{
    const struct loaded_module *loaded = symbols_module(symbols, place.module);
    u64 address;
    const struct image *image = symbols_image(symbols, place, &address);
    struct source_line line = loaded && loaded->jit_code
                                  ? jit_code_line(loaded->jit_code, place.offset)
                              : image && image->go ? go_line(image->go, address)
                                                   : (struct source_line){0};
    if (line.number)
        line.file = keep_source_path(&symbols->source_paths, NULL, line.file);
    return line;
}

/* A parked file has no inlined calls, so only its lines are worth opening it for. */
static bool may_have_details(struct symbols *symbols, struct place place, unsigned details)
{
    const struct loaded_module *loaded = details ? symbols_module(symbols, place.module) : NULL;
    return loaded &&
           (!loaded->is_parked || (loaded->parked.has_lines && (details & RESOLVE_LINES)));
}

static struct unit *unit_of(struct symbols *symbols, struct place place, u64 *address)
{
    struct image *image = symbols_image(symbols, place, address);
    if (!image)
        return NULL;
    *address = image_debug_address(image, *address);
    return unit_at(image, *address);
}

struct location resolve(struct symbols *symbols, struct place place, unsigned details)
{
    struct location location = {place, symbols_function(symbols, place), .details = details};
    if (!may_have_details(symbols, place, details))
        return location;
    u64 address;
    struct unit *unit = unit_of(symbols, place, &address);
    if (unit && (details & RESOLVE_INLINED))
        location.call = inlined_call_at(unit, address);
    if (details & RESOLVE_LINES)
        location.line =
            unit ? unit_line(unit, address, &symbols->source_paths) : other_line(symbols, place);
    return location;
}

bool symbols_have_debug_info(struct symbols *symbols, struct place place)
{
    u64 address;
    return may_have_details(symbols, place, RESOLVE_LINES) &&
           (unit_of(symbols, place, &address) || other_line(symbols, place).number);
}

struct function function_at(struct symbols *symbols, struct place place)
{
    return real_function(&(struct location){place, symbols_function(symbols, place)});
}

struct function location_function(const struct location *location)
{
    if (!location->call)
        return real_function(location);
    return (struct function){location->place.module, FUNCTION_INLINED,
                             .inlined = location->call->callee->function};
}

bool location_step_out(struct symbols *symbols, struct location *location)
{
    const struct inlined_call *call = location->call;
    if (!call)
        return false;
    bool has_line = (location->details & RESOLVE_LINES) && call->line;
    const char *file = has_line ? unit_file(call->unit, call->file, &symbols->source_paths) : NULL;
    location->line = (struct source_line){file, file ? call->line : 0};
    location->call = call->outer;
    return true;
}

/* Where systems, compilers and package managers keep their code. */
static bool is_library(const char *path)
{
    static const char *const roots[] = {"/usr/include/", "/usr/local/include/", "/usr/lib",
                                        "/usr/share/",   "/usr/local/go/",      "/rustc/",
                                        "/rust/deps/"};
    static const char *const folders[] = {"/include/c++/", "/lib/gcc/", "/lib/clang/",
                                          "/.cargo/",      "/.rustup/", "/pkg/mod/"};
    for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
        if (!strncmp(path, roots[i], strlen(roots[i])))
            return true;
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
        if (strstr(path, folders[i]))
            return true;
    return false;
}

static bool is_header(const char *path)
{
    static const char *const endings[] = {".h", ".hh", ".hpp", ".hxx", ".inl", ".ipp", ".tcc"};
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < ARRAY_SIZE(endings); i++)
        if (!strcmp(ending, endings[i]))
            return true;
    return false;
}

static bool is_own_line(struct source_line line)
{
    return line.number && !is_library(line.file);
}

struct location location_in_own_code(struct symbols *symbols, struct location location)
{
    while (location.call && location.call->outer && !is_own_line(location.line))
        location_step_out(symbols, &location);
    return location;
}

struct source_line inlined_at(struct symbols *symbols, struct location location)
{
    const char *file = location.line.file;
    if (!file || !(is_header(file) || is_library(file)))
        return (struct source_line){0};
    if (!(location.details & RESOLVE_INLINED))
        location = resolve(symbols, location.place, RESOLVE_INLINED | RESOLVE_LINES);
    while (location_step_out(symbols, &location))
        if (is_own_line(location.line) && location.line.file != file)
            return location.line;
    return (struct source_line){0};
}

const struct location *resolve_cached(struct resolver *resolver, struct place place)
{
    /* An unused entry says that nothing is at 0 of MODULE_UNKNOWN, which is true. */
    if (UNLIKELY(!resolver->cache))
        resolver->cache = xcalloc(BIT(CACHE_BITS), sizeof *resolver->cache);
    u64 hash = (place.offset + ((u64)place.module << 40)) * 0x9e3779b97f4a7c15;
    struct location *entry = &resolver->cache[hash >> (64 - CACHE_BITS)];
    if (!same_place(entry->place, place))
        *entry = resolve(resolver->symbols, place, resolver->details);
    return entry;
}

void resolver_free(struct resolver *resolver)
{
    free(resolver->cache);
    resolver->cache = NULL;
}
