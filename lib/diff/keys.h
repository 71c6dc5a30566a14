/* The keys of a comparison: which columns they are, a row's key words, and their result columns. */
#pragma once

#include "diff/state.h"

enum {
    MAX_KEY_WORDS = 1 + MAX_COMPARED_KEYS * 3
};

/* Fails unless both tables have the same keys. */
bool find_keys(struct comparer *comparer, struct error *error);

unsigned key_words(const struct comparer *comparer);

/* The first word is left to the caller. Returns whether neighbouring code folds to the same key. */
bool make_key(struct comparer *comparer, enum side side, size_t row, u64 *words);

void add_key_columns(struct comparer *comparer);

/* Also puts the row's name for people in `label`. */
void set_key_cells(struct comparer *comparer, size_t row, const u64 *words, struct buffer *label);
