#include "base/key_list.h"

void key_list_start(struct key_list *list, size_t most, size_t entry_words)
{
    if (most >= UINT32_MAX)
        out_of_memory();
    unsigned bits = 4;
    while (BIT(bits) < 4 * (u64)most)
        bits++;
    list->count = 0;
    list->slots.count = 0;
    /* Growing would copy what is no longer needed, and touch every page for that. */
    if (list->words.capacity <= most * entry_words)
        vec_free(&list->words);
    vec_reserve(&list->words, most * entry_words + 1);
    vec_reserve(&list->slots, BIT(bits));
    list->slots.count = BIT(bits);
    memset(list->slots.items, 0, list->slots.count * sizeof *list->slots.items);
    list->shift = 64 - bits;
    list->seed = hash_seed(list->slots.items);
}

void key_list_free(struct key_list *list)
{
    vec_free(&list->words);
    vec_free(&list->slots);
}
