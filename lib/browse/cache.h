/* The answers so far, so that going back to a screen or sorting a whole table takes no scan. */
#pragma once

#include "browse/answer.h"

/* Set `release`, and leave the rest zero. */
struct answer_cache {
    void (*release)(struct query_answer *answer);
    VEC(struct query_answer *) answers; /* the least recently used first */
};

/* Takes the answer over. It may release older ones that have no users. */
void cache_add(struct answer_cache *cache, struct query_answer *answer);
/* NULL if it takes a scan. An answer that has no users may be sorted anew to suit the question. */
struct query_answer *cache_find(struct answer_cache *cache, const struct question *question);
void cache_free(struct answer_cache *cache);

/* Whether --top left no row out. */
bool has_all_rows(const struct table *table);
/* The column that this value of --sort orders the rows by; NO_COLUMN if it would do more. */
size_t column_to_sort_by(const struct table *table, const char *sort);
