/*
 * A hash table from a few 64-bit words to a few 64-bit words, stored side by side so that a lookup
 * touches one place. New values are zero, and values move when the table grows.
 *
 * The hash is seeded differently in every table, so no input can be made to collide, and the order
 * of iteration changes from run to run: sort whatever reaches the output.
 *
 * Use it through base/map.h, unless the size of a key is known only at run time.
 */
#pragma once

#include "base/types.h"

/* Keys and values may be of any type. */
typedef u64 __attribute__((may_alias)) hash_word;

struct hashmap {
    hash_word *slots; /* `capacity` slots, empty if the key is all zero, then one for that key */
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
/* Empties it, and keeps its memory. */
void hashmap_clear(struct hashmap *map);
void hashmap_grow(struct hashmap *map, size_t count);

/* The value of `key`, which is added if it is new. */
hash_word *hashmap_put(struct hashmap *map, const void *key);

/* NULL if there is no such key. Safe from many threads while none adds. */
hash_word *hashmap_get(const struct hashmap *map, const void *key);

/* The slot after `slot` (NULL: the first). A slot is the key's words and then the value's. */
hash_word *hashmap_next(const struct hashmap *map, const void *slot);

#define hashmap_each(slot, map) \
    for (hash_word * (slot) = hashmap_next(map, NULL); (slot); (slot) = hashmap_next(map, slot))

/* Writes the slots in use side by side. `out` needs room for one more than there are. */
void hashmap_copy_out(const struct hashmap *map, hash_word *out);

/*
 * Combines equal keys into `into`, and empties `from`. `combine` may get either value first. If
 * it is NULL, the values are all counters and are added up. A key of only one map keeps its value.
 */
void hashmap_merge(struct hashmap *into, struct hashmap *from,
                   void (*combine)(void *into, void *from));

/* The most entries that so many slots take. Linear probing slows down sharply from three quarters.
 */
static inline size_t hashmap_limit(size_t capacity)
{
    return capacity / 16 * 11;
}

/*
 * For hot loops, with constant sizes: reserve room for a batch, call hashmap_home on all its keys
 * so that their cache misses overlap, and then hashmap_put_at on each.
 */
static inline void hashmap_reserve(struct hashmap *map, size_t extra)
{
    if (UNLIKELY(map->count + extra > hashmap_limit(map->capacity)))
        hashmap_grow(map, map->count + extra);
}

/* From the address of a table's memory, which changes from run to run. */
static inline u64 hash_seed(const void *memory)
{
    return (uintptr_t)memory * 0xd6e8feb86659fd93;
}

/* Use its top bits. */
static ALWAYS_INLINE u64 hash_key(u64 seed, const hash_word *key, unsigned key_words)
{
    u64 hash = seed;
#pragma GCC unroll 4
    for (unsigned i = 0; i < key_words; i++) {
        /* The analyzer takes a struct that is read as words for one that was never set. */
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult) */
        hash = (hash ^ key[i]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash * 0xd6e8feb86659fd93;
}

static ALWAYS_INLINE size_t hashmap_home(const struct hashmap *map, const hash_word *key,
                                         unsigned key_words, unsigned slot_words)
{
    size_t home = hash_key(map->seed, key, key_words) >> map->shift;
    __builtin_prefetch(map->slots + home * slot_words);
    /* The slot's end, or the next slot, where a collision leads. */
    __builtin_prefetch(map->slots + home * slot_words + MAX(slot_words, 8) - 1);
    return home;
}

static ALWAYS_INLINE bool hashmap_key_is_zero(const hash_word *key, unsigned key_words)
{
    u64 any = 0;
#pragma GCC unroll 4
    for (unsigned i = 0; i < key_words; i++)
        any |= key[i];
    return !any;
}

static ALWAYS_INLINE bool hashmap_keys_equal(const hash_word *a, const hash_word *b,
                                             unsigned key_words)
{
    u64 difference = 0;
#pragma GCC unroll 4
    for (unsigned i = 0; i < key_words; i++)
        difference |= a[i] ^ b[i];
    return !difference;
}

static ALWAYS_INLINE hash_word *hashmap_put_at(struct hashmap *map, size_t index,
                                               const hash_word *key, unsigned key_words,
                                               unsigned slot_words)
{
    if (UNLIKELY(hashmap_key_is_zero(key, key_words))) {
        map->count += !map->has_zero_key;
        map->has_zero_key = true;
        return map->slots + map->capacity * slot_words + key_words;
    }
    for (;; index = (index + 1) & (map->capacity - 1)) {
        hash_word *slot = map->slots + index * slot_words;
        if (LIKELY(hashmap_keys_equal(slot, key, key_words)))
            return slot + key_words;
        if (hashmap_key_is_zero(slot, key_words)) {
            memcpy(slot, key, key_words * sizeof *key);
            map->count++;
            return slot + key_words;
        }
    }
}
