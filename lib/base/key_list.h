/*
 * Entries side by side in the order in which their keys first came, for summing a known number of
 * things that fit a core's own cache. There a collision costs more than a miss does. The index
 * takes four bytes a slot, so it can be far sparser than a hashmap.
 */
#pragma once

#include "base/hashmap.h"
#include "base/vec.h"

/* All zero is empty. It keeps its memory from one start to the next. */
struct key_list {
    VEC(u64) words; /* each key, and then its value */
    VEC(u32) slots; /* the number of an entry, from 1 */
    u32 count;
    unsigned shift;
    u64 seed;
};

/* Empties it, and makes room for `most` entries. */
void key_list_start(struct key_list *list, size_t most, size_t entry_words);
void key_list_free(struct key_list *list);

/* The value of `key`, which is zero if it is new. */
static ALWAYS_INLINE hash_word *key_list_put(struct key_list *list, const hash_word *key,
                                             unsigned key_words, size_t entry_words)
{
    u32 *slots = list->slots.items;
    size_t at = hash_key(list->seed, key, key_words) >> list->shift;
    for (; slots[at]; at = (at + 1) & (list->slots.count - 1)) {
        hash_word *entry = list->words.items + (slots[at] - 1) * entry_words;
        if (hashmap_keys_equal(entry, key, key_words))
            return entry + key_words;
    }
    hash_word *entry = list->words.items + list->count * entry_words;
    slots[at] = ++list->count;
#pragma GCC unroll 4
    for (unsigned word = 0; word < key_words; word++)
        entry[word] = key[word];
    memset(entry + key_words, 0, (entry_words - key_words) * sizeof *entry);
    return entry + key_words;
}
