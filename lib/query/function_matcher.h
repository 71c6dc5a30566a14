/*
 * Which functions the words of --symbol or --under mean. An exact match wins, so that cannot be
 * told from one function alone: the matcher is first offered the code that there is, and then
 * asked.
 */
#pragma once

#include "query/names.h"
#include "symbols/resolve.h"

enum inlined_rule {
    INLINED_NEVER,
    INLINED_LAST, /* they match only where no real function does as well */
    INLINED_ALIKE,
};

/* NULL if the option was not given. */
struct function_matcher *matcher_new(const struct settings *settings, const char *option,
                                     struct symbols *symbols);
void matcher_free(struct function_matcher *matcher);
/* Before the first offer. */
void matcher_set_rule(struct function_matcher *matcher, enum inlined_rule rule);
/* Between inputs: a word that has a match keeps it, so that all inputs are filtered alike. */
void matcher_hold(struct function_matcher *matcher);
/* The details that locations must have, for both calls below that take one. */
unsigned matcher_details(const struct function_matcher *matcher);

/* The quick way, safe from many threads: looks for exact matches only. */
void matcher_glance(struct function_matcher *matcher, struct location location);
/* Whether every word has an exact match, so that no further offer could change anything. */
bool matcher_is_settled(const struct function_matcher *matcher);
/* The thorough way, on one thread. */
void matcher_offer(struct function_matcher *matcher, const struct place *places, size_t count);

/* These are safe from many threads. The second tries every frame of the location. */
bool matcher_accepts(const struct function_matcher *matcher, struct function function);
bool matcher_accepts_location(const struct function_matcher *matcher, struct location location);

/* Warns of each word that matched nothing. */
void matcher_explain(const struct function_matcher *matcher, struct notes *notes);
