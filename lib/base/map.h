/*
 * A hash map between two types, on top of base/hashmap.h. All zero is empty, and new values are
 * zero. Keys are hashed and compared as bytes, so a key must be whole words with no padding.
 * Entries move when the map grows, and their order changes from run to run.
 */
#pragma once

#include "base/hashmap.h"

#define MAP(key_type, value_type)                                              \
    union {                                                                    \
        struct hashmap table;                                                  \
        struct {                                                               \
            _Static_assert(sizeof(key_type) % 8 == 0, "a key is whole words"); \
            _Alignas(8) __typeof__(key_type) key;                              \
            __typeof__(value_type) value;                                      \
        } * entries;                                                           \
    }

#define MAP_KEY(map) __typeof__((map)->entries->key)
#define MAP_VALUE(map) __typeof__((map)->entries->value)
#define MAP_SHAPE(map) sizeof((map)->entries->key) / 8, sizeof(*(map)->entries) / 8

static ALWAYS_INLINE void map_reserve_shaped(struct hashmap *table, size_t extra,
                                             unsigned key_words, unsigned slot_words)
{
    if (UNLIKELY(!table->slots))
        hashmap_init(table, key_words, slot_words - key_words);
    hashmap_reserve(table, extra);
}

static ALWAYS_INLINE void *map_put_shaped(struct hashmap *table, const void *key,
                                          unsigned key_words, unsigned slot_words)
{
    map_reserve_shaped(table, 1, key_words, slot_words);
    return hashmap_put_at(table, hashmap_home(table, key, key_words, slot_words), key, key_words,
                          slot_words);
}

/* A pointer to the key's value, which is added if it is new. The key may be a list in braces. */
#define map_put(map, ...) \
    ((MAP_VALUE(map) *)map_put_shaped(&(map)->table, (MAP_KEY(map)[]){__VA_ARGS__}, MAP_SHAPE(map)))

/* NULL if there is no such key. Safe from many threads while none adds. */
#define map_get(map, ...) \
    ((MAP_VALUE(map) *)hashmap_get(&(map)->table, (MAP_KEY(map)[]){__VA_ARGS__}))

#define map_count(map) ((map)->table.count)
#define map_reserve(map, extra) map_reserve_shaped(&(map)->table, extra, MAP_SHAPE(map))
#define map_clear(map) hashmap_clear(&(map)->table)
#define map_free(map) hashmap_free(&(map)->table)

/* `entry` is declared by the macro, and has the members `key` and `value`. */
#define map_each(entry, map)                                                               \
    for (__typeof__ (&*(map)->entries)(entry) = (void *)hashmap_next(&(map)->table, NULL); \
         (entry); (entry) = (void *)hashmap_next(&(map)->table, entry))

/* As hashmap_merge. */
#define map_merge(into, from, combine) hashmap_merge(&(into)->table, &(from)->table, combine)

enum {
    MAP_BATCH = 64
};

static ALWAYS_INLINE void map_put_batch_shaped(struct hashmap *table, const void *keys,
                                               size_t count, void *values, unsigned key_words,
                                               unsigned slot_words)
{
    const hash_word *words = keys;
    size_t homes[MAP_BATCH];
    map_reserve_shaped(table, count, key_words, slot_words);
    /* A copy, whose members stay in registers. */
    struct hashmap copy = *table;
    for (size_t i = 0; i < count; i++)
        homes[i] = hashmap_home(&copy, words + i * key_words, key_words, slot_words);
    for (size_t i = 0; i < count; i++) {
        void *value = hashmap_put_at(&copy, homes[i], words + i * key_words, key_words, slot_words);
        memcpy((char *)values + i * sizeof value, &value, sizeof value);
    }
    *table = copy;
}

/* map_put for an array of up to MAP_BATCH keys at once, so that their cache misses overlap. */
#define map_put_batch(map, keys, count, values) \
    map_put_batch_shaped(&(map)->table, keys, count, values, MAP_SHAPE(map))
