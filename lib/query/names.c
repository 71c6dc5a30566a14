#include "query/names.h"

#include <fnmatch.h>

#include "base/text.h"

/* Names are compared by this much of their ends, which bounds the quadratic work. */
enum {
    LONGEST_COMPARED = 128
};

static const struct note_kind unmatched_name = {"unmatched_name", SEVERITY_WARNING,
                                                "names that match nothing"};

/* The brackets of operator<< and operator-> open and close nothing. */
static bool is_operator_sign(const char *start, const char *at)
{
    if (*at == '>' && at > start && at[-1] == '-')
        return true;
    const char *first = at;
    while (first > start && at - first < 2 && strchr("<>=", first[-1]))
        first--;
    bool opens_template = at - first == 2 && *at == '<';
    return !opens_template && first - start >= 8 && !strncmp(first - 8, "operator", 8);
}

static int bracket_step(const char *start, const char *at)
{
    if ((*at == '<' || *at == '>') && is_operator_sign(start, at))
        return 0;
    return strchr("<([{", *at) ? 1 : strchr(">)]}", *at) ? -1 : 0;
}

/* A shortened name may have lost its brackets, but its own commas are followed by a space. */
static bool ends_word(const char *at, int depth, bool is_shortened)
{
    return !*at || (*at == ',' && (is_shortened ? at[1] != ' ' : depth <= 0));
}

/* A bracket that is never closed holds nothing together. */
static size_t word_size(const char *text)
{
    bool is_shortened = strstr(text, "..");
    int depth = 0;
    const char *at = text;
    for (; !ends_word(at, depth, is_shortened); at++)
        depth += bracket_step(text, at);
    return depth > 0 && !is_shortened ? strcspn(text, ",") : (size_t)(at - text);
}

struct words words_of(const struct settings *settings, const char *option)
{
    struct words words = {0};
    size_t position = 0;
    for (const char *rest; (rest = settings_next(settings, option, &position));) {
        for (size_t size;; rest += size + 1) {
            size = word_size(rest);
            vec_push(
                &words.list,
                (struct word){xspandup(span_trim((struct span){(const u8 *)rest, size})), rest});
            if (!rest[size])
                break;
        }
    }
    return words;
}

void words_free(struct words *words)
{
    vec_each (word, &words->list)
        free(word->text);
    vec_free(&words->list);
}

size_t word_spells(const struct word *word, const char *name)
{
    if (!name || *name != *word->rest)
        return 0;
    size_t size = strlen(name);
    return !strncmp(word->rest, name, size) && (!word->rest[size] || word->rest[size] == ',') ? size
                                                                                              : 0;
}

/* Without template arguments, a symbol version, or the suffix of a compiler's clone. */
static void put_bare_name(struct buffer *out, const char *name)
{
    static const char *const clones[] = {".isra.", ".constprop.", ".part.",
                                         ".cold",  ".llvm.",      ".lto_priv."};
    const char *end = name + strlen(name), *version = strchr(name, '@');
    if (version && strcmp(version, "@plt") != 0)
        end = version;
    for (size_t i = 0; i < ARRAY_SIZE(clones); i++) {
        const char *clone = strstr(name, clones[i]);
        end = clone && clone < end ? clone : end;
    }
    int depth = 0;
    for (const char *at = name; at < end; at++) {
        bool is_index = (*at == '[' && at[1] == ']') || (*at == ']' && at > name && at[-1] == '[');
        int step = strchr("<>[]", *at) && !is_index ? bracket_step(name, at) : 0;
        if (!depth && !step)
            put_char(out, *at);
        depth = MAX(depth + step, 0);
    }
}

static bool ends_with_part(const char *name, const char *word, const char *separators)
{
    size_t size = strlen(name), own = strlen(word);
    return own && own <= size && !strcmp(name + size - own, word) &&
           (own == size || strchr(separators, name[size - own - 1]));
}

/* A narrow table puts ".." for what it leaves out. */
static bool is_shortened_form(const char *word, const char *name)
{
    if (!strstr(word, ".."))
        return false;
    AUTO_BUFFER pattern = {0};
    for (const char *at = word; *at; at++) {
        bool is_gap = at[0] == '.' && at[1] == '.';
        put_text(&pattern, is_gap ? "*" : (char[]){'\\', *at, 0});
        while (is_gap && at[1] == '.')
            at++;
    }
    return !fnmatch(buffer_text(&pattern), name, 0);
}

static bool globs(const char *word, const char *name)
{
    return strpbrk(word, "*?[") && !fnmatch(word, name, 0);
}

static const char *last_part(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

enum match match_function_name(const char *word, const char *name)
{
    AUTO_BUFFER stripped = {0};
    put_bare_name(&stripped, name);
    const char *bare = buffer_text(&stripped);
    if (ends_with_part(name, word, ":./ ") || ends_with_part(bare, word, ":./"))
        return MATCH_LOOSE;
    return is_shortened_form(word, name) || globs(word, name) || globs(word, last_part(bare))
               ? MATCH_GLOB
               : NO_MATCH;
}

enum match match_path(const char *word, const char *path)
{
    const char *base = path_basename(path);
    size_t size = strlen(word);
    /* Stacks put the name of a file in brackets, and the kernel's has its own. */
    AUTO_FREE char *inner = size > 2 && *word == '[' && word[size - 1] == ']'
                                ? xspandup((struct span){(const u8 *)word + 1, size - 2})
                                : xstrdup(word);
    const char *stem = base + (*base == '[');
    size = strlen(inner);
    if (ends_with_part(path, inner, "/") ||
        (size && !strncmp(stem, inner, size) && stem[size] && strchr(".-]", stem[size])))
        return MATCH_LOOSE;
    return is_shortened_form(word, base) || is_shortened_form(word, path) || globs(word, path) ||
                   globs(word, base)
               ? MATCH_GLOB
               : NO_MATCH;
}

static struct span compared_part(const char *text)
{
    size_t size = strlen(text), skipped = size - MIN(size, LONGEST_COMPARED);
    return (struct span){(const u8 *)text + skipped, size - skipped};
}

static int compare_suggestions(struct suggestion a, struct suggestion b)
{
    if (a.distance != b.distance)
        return COMPARE(a.distance, b.distance);
    return strlen(a.name) != strlen(b.name) ? COMPARE(strlen(a.name), strlen(b.name))
                                            : strcmp(a.name, b.name);
}

void suggest(struct suggestions *suggestions, const char *word, const char *name)
{
    AUTO_BUFFER bare = {0};
    put_bare_name(&bare, name);
    size_t whole = edit_distance(compared_part(word), compared_part(name));
    size_t part = edit_distance(compared_part(word), compared_part(last_part(buffer_text(&bare))));
    struct suggestion fresh = {name, *word && strcasestr(name, word) ? 1 : MIN(whole, part)};
    for (size_t i = 0; i < ARRAY_SIZE(suggestions->best) && fresh.name; i++) {
        struct suggestion kept = suggestions->best[i];
        int order = kept.name ? compare_suggestions(fresh, kept) : -1;
        if (!order)
            return;
        if (order < 0) {
            suggestions->best[i] = fresh;
            fresh = kept;
        }
    }
}

void note_unmatched(struct notes *notes, const char *option, const char *word,
                    const struct suggestions *suggestions)
{
    AUTO_BUFFER nearest = {0};
    const struct suggestion *best = suggestions->best;
    /* The nearest of all is always given, and the next only if they are nearly as good. */
    for (size_t i = 0; i < ARRAY_SIZE(suggestions->best) && best[i].name &&
                       best[i].distance <= best->distance + strlen(word) / 4;
         i++)
        put_format(&nearest, "%s'%.250s'", i ? ", " : "; the nearest: ", best[i].name);
    note_detail(notes, &unmatched_name, 1, NO_OFFSET, "--%s '%.200s'%s", option, word,
                buffer_text(&nearest));
}
