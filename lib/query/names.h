/* Lists of names as users type them, and the looser ways in which a word may mean a name. */
#pragma once

#include "base/notes.h"
#include "base/settings.h"

/* The better first. A word takes only the names that it matches in the best way that any has. */
enum match {
    MATCH_EXACT,
    MATCH_LOOSE, /* a part of the name, or the name as a table printed it */
    MATCH_GLOB,
    NO_MATCH,
};

struct word {
    char *text;
    const char *rest; /* of the option's value, from the word on */
};

struct words {
    VEC(struct word) list;
};

/* From every use of the option. Commas inside brackets split nothing. */
struct words words_of(const struct settings *settings, const char *option);
void words_free(struct words *words);

/*
 * If the name stands in the list from this word on, up to a comma or the end, the number of bytes
 * that it takes; else 0. It covers several words if it has commas outside brackets.
 */
size_t word_spells(const struct word *word, const char *name);

/* Neither gives MATCH_EXACT. */
enum match match_function_name(const char *word, const char *name);
enum match match_path(const char *word, const char *path);

/* The few names that are most like a word. All zero is empty. */
struct suggestions {
    struct suggestion {
        const char *name;
        size_t distance;
    } best[3];
};

/* `name` is borrowed. */
void suggest(struct suggestions *suggestions, const char *word, const char *name);
/* Adds a warning that the option's word matches nothing. */
void note_unmatched(struct notes *notes, const char *option, const char *word,
                    const struct suggestions *suggestions);
