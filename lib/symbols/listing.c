#include "symbols/listing.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum {
    LARGEST_FILE = 1 << 30,
};

#define BLANKS " \t"

struct parser {
    char *vacant; /* in the listing's strings, which are as long as the text */
    struct pool *module_names;
};

static const char *keep(struct parser *parser, struct span text)
{
    char *kept = memcpy(parser->vacant, text.data, text.size);
    parser->vacant += text.size + 1;
    return kept;
}

static bool parse_kallsyms_line(struct parser *parser, struct span line,
                                struct listing_entry *entry)
{
    struct span address = span_next_word(&line, BLANKS), type = span_next_word(&line, BLANKS);
    struct span name = span_next_word(&line, BLANKS), module = span_next_word(&line, BLANKS);
    if (!parse_u64(address, 16, &entry->symbol.start) || type.size != 1 || !name.size)
        return false;
    u8 letter = *type.data;
    bool is_weak = letter == 'W' || letter == 'w';
    if (letter != '?' && (letter | 0x20U) - 'a' >= 26)
        return false;
    if (module.size) {
        if (module.size < 3 || *module.data != '[' || module.data[module.size - 1] != ']')
            return false;
        module = (struct span){module.data + 1, module.size - 2};
        entry->module = pool_intern(parser->module_names, module);
    }
    entry->symbol.name = keep(parser, name);
    entry->symbol.binding = is_weak ? BINDING_WEAK : letter < 'a' ? BINDING_GLOBAL : BINDING_LOCAL;
    entry->symbol.unsized = true;
    entry->is_code = letter == 'T' || letter == 't' || is_weak;
    return true;
}

static bool parse_jit_line(struct parser *parser, struct span line, struct listing_entry *entry)
{
    struct span address = span_next_word(&line, BLANKS), size = span_next_word(&line, BLANKS);
    struct span name = span_trim(line);
    if (!parse_u64(address, 16, &entry->symbol.start) ||
        !parse_u64(size, 16, &entry->symbol.size) || !name.size)
        return false;
    entry->symbol.name = keep(parser, name);
    /* A compiler reuses the memory of code that it has thrown away. */
    entry->symbol.supersedes = true;
    entry->symbol.size = MAX(entry->symbol.size, 1);
    entry->is_code = true;
    return true;
}

static bool check_usable(const struct listing *listing, enum listing_format format,
                         struct error *error)
{
    bool is_jit = format == LISTING_JIT;
    if (!listing->entries.count && !listing->unreadable_lines)
        return fail(error, "it is empty");
    if (!listing->entries.count)
        return fail(error, "no line has the form '%s'",
                    is_jit ? "ADDRESS SIZE NAME" : "ADDRESS TYPE NAME");
    bool has_code = false;
    vec_each (entry, &listing->entries) {
        if (entry->is_code && (is_jit || entry->symbol.start))
            return true;
        has_code |= entry->is_code;
    }
    return has_code ? fail(error, "every address is zero, as kernel.kptr_restrict makes them; "
                                  "copy /proc/kallsyms as root")
                    : fail(error, "it lists no functions (type T or t)");
}

/* A recording may have thousands of modules, as each BPF program is one. */
static void link_modules(struct listing *listing)
{
    hashmap_init(&listing->modules, 1, 1);
    for (size_t i = listing->entries.count; i; i--) {
        struct listing_entry *entry = &listing->entries.items[i - 1];
        if (!entry->module)
            continue;
        u64 *first = hashmap_put(&listing->modules, &(u64){(uintptr_t)entry->module});
        entry->next_of_module = *first;
        *first = i;
    }
}

struct listing *listing_parse(const char *path, struct span bytes, enum listing_format format,
                              struct error *error)
{
    struct text text;
    text_open(&text, bytes);
    struct listing *listing = NEW(struct listing);
    listing->path = xstrdup(path);
    listing->strings = xcalloc(text.rest.size + 1, 1);
    struct parser parser = {listing->strings, &listing->module_names};
    for (struct span line; text_next_line(&text, &line);) {
        struct listing_entry entry = {0};
        line = span_trim(line);
        if (!line.size)
            continue;
        if (!memchr(line.data, 0, line.size) &&
            (format == LISTING_JIT ? parse_jit_line : parse_kallsyms_line)(&parser, line, &entry))
            vec_push(&listing->entries, entry);
        else if (!listing->unreadable_lines++)
            listing->first_unreadable_line = text.line;
    }
    text_close(&text);
    link_modules(listing);
    if (check_usable(listing, format, error))
        return listing;
    listing_free(listing);
    return NULL;
}

bool read_regular_file(const char *path, struct buffer *content)
{
    enum {
        STEP = 1 << 16
    };
    int fd = open_regular_file(path);
    if (fd < 0)
        return false;
    struct stat status;
    bool may_fit = fstat(fd, &status) || status.st_size <= LARGEST_FILE;
    ssize_t got = 1;
    while (may_fit && content->size <= LARGEST_FILE &&
           (got = read(fd, buffer_reserve(content, STEP), STEP)) > 0)
        content->size += (size_t)got;
    int cause = got > 0 ? EFBIG : errno;
    close(fd);
    errno = cause;
    return !got;
}

struct listing *listing_find(const char *path, enum listing_format format, struct error *error)
{
    AUTO_BUFFER content = {0};
    if (read_regular_file(path, &content))
        return listing_parse(path, buffer_span(&content), format, error);
    error_set(error, false, "%s", errno == EINVAL ? "not a regular file" : strerror(errno));
    return NULL;
}

struct listing *listing_open(const char *path, enum listing_format format, struct error *error)
{
    struct input input;
    if (!strcmp(path, "/proc/kallsyms"))
        return listing_find(path, format, error);
    if (!input_open(&input, path, error))
        return NULL;
    struct listing *listing = NULL;
    if (input.is_directory || input.damage)
        error_set(error, false, "%s", input.damage ? input.damage : strerror(EISDIR));
    else
        listing = listing_parse(path, input.content.bytes, format, error);
    input_close(&input);
    return listing;
}

void listing_free(struct listing *listing)
{
    if (!listing)
        return;
    vec_free(&listing->entries);
    pool_free(&listing->module_names);
    hashmap_free(&listing->modules);
    free(listing->strings);
    free(listing->path);
    free(listing);
}

const struct listing_entry *listing_module(const struct listing *listing, const char *name)
{
    u64 pooled = (uintptr_t)pool_find(&listing->module_names, span_of(name));
    const u64 *first = hashmap_get(&listing->modules, &pooled);
    return first ? &listing->entries.items[*first - 1] : NULL;
}

const struct listing_entry *listing_next_of_module(const struct listing *listing,
                                                   const struct listing_entry *entry)
{
    return entry->next_of_module ? &listing->entries.items[entry->next_of_module - 1] : NULL;
}

bool listing_address(const struct listing *listing, const char *name, u64 *address)
{
    vec_each (entry, &listing->entries) {
        if (!entry->module && !strcmp(entry->symbol.name, name)) {
            *address = entry->symbol.start;
            return true;
        }
    }
    return false;
}
