/*
 * A hash table from a few 64-bit words to a few 64-bit words, stored side by side so that a lookup
 * touches one place. New values are zero, and values move when the table grows.
 *
 * The hash is seeded differently in every table, so no input can be made to collide, and the order
 * of iteration changes from run to run: sort whatever reaches the output.
 */
#pragma once

#include "base/types.h"

struct hashmap {
    u64 *slots; /* `capacity` slots, empty if the key is all zero, then one for that key */
    size_t capacity;
    size_t count;
    u64 seed;
    unsigned shift;
    unsigned key_words;
    unsigned slot_words;
    bool has_zero_key;
};

void hashmap_init(struct hashmap *map, unsigned key_words, unsigned value_words);
void hashmap_free(struct hashmap *map);
void hashmap_grow(struct hashmap *map, size_t count);

/* The value of `key`, which is added if it is new. */
u64 *hashmap_put(struct hashmap *map, const u64 *key);

/* NULL if there is no such key. Safe from many threads while none adds. */
u64 *hashmap_get(const struct hashmap *map, const u64 *key);

/* The slot after `slot` (NULL: the first). A slot is the key's words and then the value's. */
u64 *hashmap_next(const struct hashmap *map, const u64 *slot);

#define hashmap_each(slot, map) \
    for (u64 * (slot) = hashmap_next(map, NULL); (slot); (slot) = hashmap_next(map, slot))

/* Combines equal keys into `into`, and empties `from`. `combine` may get either side first. */
void hashmap_merge(struct hashmap *into, struct hashmap *from,
                   void (*combine)(u64 *into, u64 *from));

/* The same, for values that are all counters. */
void hashmap_add(struct hashmap *into, struct hashmap *from);

/*
 * For hot loops, with constant sizes: reserve room for a batch, call hashmap_home on all its keys
 * so that their cache misses overlap, and then hashmap_put_at on each.
 */
static inline void hashmap_reserve(struct hashmap *map, size_t extra)
{
    if (UNLIKELY(map->count + extra > map->capacity / 8 * 5))
        hashmap_grow(map, map->count + extra);
}

static ALWAYS_INLINE size_t hashmap_home(const struct hashmap *map, const u64 *key,
                                         unsigned key_words, unsigned slot_words)
{
    u64 hash = map->seed;
    for (unsigned i = 0; i < key_words; i++) {
        hash = (hash ^ key[i]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    size_t home = (hash * 0xd6e8feb86659fd93) >> map->shift;
    __builtin_prefetch(map->slots + home * slot_words);
    __builtin_prefetch(map->slots + home * slot_words + slot_words - 1);
    return home;
}

static ALWAYS_INLINE bool hashmap_key_is_zero(const u64 *key, unsigned key_words)
{
    u64 any = 0;
    for (unsigned i = 0; i < key_words; i++)
        any |= key[i];
    return !any;
}

static ALWAYS_INLINE bool hashmap_keys_equal(const u64 *a, const u64 *b, unsigned key_words)
{
    u64 difference = 0;
    for (unsigned i = 0; i < key_words; i++)
        difference |= a[i] ^ b[i];
    return !difference;
}

static ALWAYS_INLINE u64 *hashmap_put_at(struct hashmap *map, size_t index, const u64 *key,
                                         unsigned key_words, unsigned slot_words)
{
    if (UNLIKELY(hashmap_key_is_zero(key, key_words))) {
        map->count += !map->has_zero_key;
        map->has_zero_key = true;
        return map->slots + map->capacity * slot_words + key_words;
    }
    for (;; index = (index + 1) & (map->capacity - 1)) {
        u64 *slot = map->slots + index * slot_words;
        if (LIKELY(hashmap_keys_equal(slot, key, key_words)))
            return slot + key_words;
        if (hashmap_key_is_zero(slot, key_words)) {
            memcpy(slot, key, key_words * sizeof *key);
            map->count++;
            return slot + key_words;
        }
    }
}
