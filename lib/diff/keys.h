/* The keys of a comparison: which columns they are, a row's key words, and their result columns. */
#pragma once

#include "diff/state.h"

/* A place's words. Each is 0 if absent; the file's index and the offset are stored plus one. */
enum {
    FILE_WORD,
    SYMBOL_WORD,
    OFFSET_WORD,
    PLACE_WORDS,
    MAX_KEY_WORDS = 1 + MAX_COMPARED_KEYS * PLACE_WORDS
};

/* Fails unless both tables have the same keys. */
bool find_keys(struct comparer *comparer, struct error *error);

unsigned key_words(const struct comparer *comparer);

/* What is left of a row's place, but for its offset. */
struct folded_code {
    const struct compared_file *file; /* NULL if the row has no such place */
    const char *symbol;               /* need not be printable, or the result's copy */
    bool keeps_offset;
};

struct folded_code fold_code(struct comparer *comparer, enum side side, size_t row,
                             const struct compared_key *key);
void put_place_words(struct comparer *comparer, const struct folded_code *code, u64 offset,
                     u64 *words);
/* Of a key that is a number. */
u64 number_word(struct comparer *comparer, i64 number);

/* The first word is left to the caller. Returns whether neighbouring code folds to the same key. */
bool make_key(struct comparer *comparer, enum side side, size_t row, u64 *words);

void add_key_columns(struct comparer *comparer);

/* Also puts the row's name for people in `label`. */
void set_key_cells(struct comparer *comparer, size_t row, const u64 *words, struct buffer *label);
