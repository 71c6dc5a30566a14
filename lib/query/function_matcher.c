#include "query/function_matcher.h"

#include <stdatomic.h>

#include "symbols/labels.h"

/* A rank is twice an enum match, plus one for an inlined function that comes last. Lower is better.
 */
enum {
    EXACT_RANK = 2 * MATCH_EXACT,
    NO_RANK = 2 * NO_MATCH
};

struct candidate {
    struct function function;
    u64 word;
};

struct function_matcher {
    struct symbols *symbols;
    const char *option;
    enum inlined_rule rule;
    struct words words;
    atomic_uint *best;                     /* by word */
    bool *is_held;                         /* by word: its best rank is final */
    MAP(struct candidate, unsigned) ranks; /* of all matches but those of EXACT_RANK */
    MAP(struct function, bool) offered;
};

struct function_matcher *matcher_new(const struct settings *settings, const char *option,
                                     struct symbols *symbols)
{
    if (!settings_get(settings, option))
        return NULL;
    struct function_matcher *matcher = NEW(struct function_matcher);
    *matcher = (struct function_matcher){symbols, option, .words = words_of(settings, option)};
    matcher->best = xcalloc(matcher->words.list.count, sizeof *matcher->best);
    matcher->is_held = xcalloc(matcher->words.list.count, sizeof *matcher->is_held);
    for (size_t i = 0; i < matcher->words.list.count; i++)
        matcher->best[i] = NO_RANK;
    return matcher;
}

void matcher_free(struct function_matcher *matcher)
{
    if (!matcher)
        return;
    words_free(&matcher->words);
    map_free(&matcher->ranks);
    map_free(&matcher->offered);
    free(matcher->best);
    free(matcher->is_held);
    free(matcher);
}

void matcher_set_rule(struct function_matcher *matcher, enum inlined_rule rule)
{
    matcher->rule = rule;
}

void matcher_hold(struct function_matcher *matcher)
{
    for (size_t i = 0; matcher && i < matcher->words.list.count; i++)
        matcher->is_held[i] = matcher->best[i] != NO_RANK;
}

unsigned matcher_details(const struct function_matcher *matcher)
{
    bool needs_inlined = matcher->rule == INLINED_ALIKE;
    for (size_t i = 0; i < matcher->words.list.count; i++)
        needs_inlined |= matcher->best[i] % 2;
    return needs_inlined ? RESOLVE_INLINED : 0;
}

static bool comes_last(const struct function_matcher *matcher, struct function function)
{
    return function.kind == FUNCTION_INLINED && matcher->rule != INLINED_ALIKE;
}

struct exact_names {
    const char *raw, *plain;
};

static struct exact_names exact_names_of(const struct function_matcher *matcher,
                                         struct function function)
{
    return (struct exact_names){function_raw_name(matcher->symbols, function),
                                function_name(matcher->symbols, function)};
}

static size_t spells(const struct word *word, struct exact_names names)
{
    size_t size = word_spells(word, names.raw);
    return size ? size : word_spells(word, names.plain);
}

static void glance(struct function_matcher *matcher, struct function function)
{
    struct exact_names names = exact_names_of(matcher, function);
    const struct word *words = matcher->words.list.items;
    for (size_t i = 0; i < matcher->words.list.count; i++) {
        size_t size = spells(&words[i], names);
        /* The words that the name covers stand for nothing else. */
        for (size_t k = i; k < matcher->words.list.count &&
                           (uintptr_t)words[k].rest - (uintptr_t)words[i].rest < size;
             k++)
            if (matcher->best[k] != EXACT_RANK && !matcher->is_held[k])
                matcher->best[k] = EXACT_RANK;
    }
}

void matcher_glance(struct function_matcher *matcher, struct location location)
{
    do {
        if (!comes_last(matcher, location_function(&location)))
            glance(matcher, location_function(&location));
    } while (location_step_out(matcher->symbols, &location));
}

bool matcher_is_settled(const struct function_matcher *matcher)
{
    for (size_t i = 0; i < matcher->words.list.count; i++)
        if (matcher->best[i] != EXACT_RANK)
            return false;
    return true;
}

/* Less what tables put after a name: the mark of an inlined function, or an offset into a real one.
 */
static char *undecorated(const char *word, struct function function)
{
    const char *ending = function.kind == FUNCTION_INLINED  ? strstr(word, INLINED_MARK)
                         : function.kind == FUNCTION_SYMBOL ? strstr(word, "+0x")
                                                            : NULL;
    return xspandup(
        (struct span){(const u8 *)word, ending ? (size_t)(ending - word) : strlen(word)});
}

static enum match match_unnamed(const struct function_matcher *matcher, const char *word,
                                struct function function)
{
    const struct labeller plain = {matcher->symbols};
    AUTO_BUFFER place = {0}, file = {0};
    put_function_label(&place, &plain, function);
    put_function_label(&file, &plain, (struct function){function.module, FUNCTION_UNNAMED});
    return !strcmp(word, buffer_text(&place)) || !strcmp(word, buffer_text(&file)) ? MATCH_LOOSE
                                                                                   : NO_MATCH;
}

static enum match better(enum match a, enum match b)
{
    return MIN(a, b);
}

static enum match match_loosely(const struct function_matcher *matcher, const char *typed,
                                struct function function)
{
    struct symbols *symbols = matcher->symbols;
    if (!function_name(symbols, function))
        return match_unnamed(matcher, typed, function);
    AUTO_FREE char *word = undecorated(typed, function);
    enum match match = better(match_function_name(word, function_name(symbols, function)),
                              match_function_name(word, function_raw_name(symbols, function)));
    /* The longer forms cost more, and only a word with these could be one. */
    enum label_form longest = strstr(word, " [")      ? LABEL_ORIGIN
                              : strpbrk(word, "(<:.") ? LABEL_SIGNATURE
                                                      : LABEL_NAME;
    for (enum label_form form = LABEL_SIGNATURE; form <= longest; form++) {
        AUTO_BUFFER label = {0};
        put_function_form(&label, symbols, function, form);
        match = better(match, match_function_name(word, buffer_text(&label)));
    }
    /* Shortening may have taken a part of the mark. */
    if (function.kind == FUNCTION_INLINED && strstr(word, "..")) {
        AUTO_FREE char *marked = xasprintf("%s" INLINED_MARK, function_name(symbols, function));
        match = better(match, match_function_name(word, marked));
    }
    const struct alias *aliases = NULL;
    size_t count = function.kind == FUNCTION_SYMBOL
                       ? symbols_aliases(symbols, function_place(function), &aliases)
                       : 0;
    for (size_t i = 0; i < count; i++)
        match = better(match, match_function_name(word, aliases[i].raw_name));
    return match;
}

static void offer(struct function_matcher *matcher, struct function function)
{
    bool *was_offered = map_put(&matcher->offered, function);
    if (*was_offered)
        return;
    *was_offered = true;
    bool is_last = comes_last(matcher, function);
    if (!is_last)
        glance(matcher, function);
    for (size_t i = 0; i < matcher->words.list.count; i++) {
        const struct word *word = &matcher->words.list.items[i];
        if (matcher->best[i] == EXACT_RANK)
            continue;
        enum match match = spells(word, exact_names_of(matcher, function))
                               ? MATCH_EXACT
                               : match_loosely(matcher, word->text, function);
        unsigned rank = 2 * match + is_last;
        if (rank >= NO_RANK || rank > matcher->best[i])
            continue;
        *map_put(&matcher->ranks, {function, i}) = rank;
        if (!matcher->is_held[i])
            matcher->best[i] = rank;
    }
}

/* Reading every inlined call is slow, and they could not beat a real function at a glob. */
static bool inlined_could_win(const struct function_matcher *matcher)
{
    for (size_t i = 0; i < matcher->words.list.count; i++)
        if (matcher->best[i] != EXACT_RANK &&
            (matcher->rule == INLINED_ALIKE || matcher->best[i] != 2 * MATCH_GLOB))
            return matcher->rule != INLINED_NEVER;
    return false;
}

void matcher_offer(struct function_matcher *matcher, const struct place *places, size_t count)
{
    for (size_t i = 0; i < count && !matcher_is_settled(matcher); i++)
        glance(matcher, function_at(matcher->symbols, places[i]));
    for (size_t i = 0; i < count && !matcher_is_settled(matcher); i++)
        offer(matcher, function_at(matcher->symbols, places[i]));
    if (!inlined_could_win(matcher))
        return;
    for (size_t i = 0; i < count; i++)
        for (struct location frame = resolve(matcher->symbols, places[i], RESOLVE_INLINED);
             frame.call; location_step_out(matcher->symbols, &frame))
            offer(matcher, location_function(&frame));
}

bool matcher_accepts(const struct function_matcher *matcher, struct function function)
{
    struct exact_names names =
        comes_last(matcher, function) ? (struct exact_names){0} : exact_names_of(matcher, function);
    for (size_t i = 0; i < matcher->words.list.count; i++) {
        const unsigned *rank =
            matcher->best[i] == EXACT_RANK ? NULL : map_get(&matcher->ranks, {function, i});
        if (spells(&matcher->words.list.items[i], names) || (rank && *rank <= matcher->best[i]))
            return true;
    }
    return false;
}

bool matcher_accepts_location(const struct function_matcher *matcher, struct location location)
{
    do {
        if (matcher_accepts(matcher, location_function(&location)))
            return true;
    } while (location_step_out(matcher->symbols, &location));
    return false;
}

void matcher_explain(const struct function_matcher *matcher, struct notes *notes)
{
    for (size_t i = 0; i < matcher->words.list.count && map_count(&matcher->offered); i++) {
        const char *word = matcher->words.list.items[i].text;
        if (matcher->best[i] != NO_RANK || !strcmp(word, TRUNCATED_LABEL))
            continue;
        struct suggestions suggestions = {0};
        map_each (entry, &matcher->offered)
            if (function_name(matcher->symbols, entry->key))
                suggest(&suggestions, word, function_name(matcher->symbols, entry->key));
        note_unmatched(notes, matcher->option, word, &suggestions);
    }
}
