#include "base/hashmap.h"

#include "base/huge.h"

enum {
    MERGE_BATCH = 16,
    SMALL_PAGE = 4096,
};

static size_t size_in_bytes(const struct hashmap *map)
{
    return (map->capacity + 1) * map->slot_words * sizeof(u64);
}

void hashmap_init(struct hashmap *map, unsigned key_words, unsigned value_words)
{
    *map = (struct hashmap){.key_words = key_words, .slot_words = key_words + value_words};
}

void hashmap_free(struct hashmap *map)
{
    if (size_in_bytes(map) < HUGE_PAGE)
        free(map->slots);
    else
        huge_free(map->slots, size_in_bytes(map));
    hashmap_init(map, map->key_words, map->slot_words - map->key_words);
}

void hashmap_clear(struct hashmap *map)
{
    if (map->count)
        memset(map->slots, 0, size_in_bytes(map));
    map->count = 0;
    map->has_zero_key = false;
}

static size_t home_of(const struct hashmap *map, const hash_word *key)
{
    return hashmap_home(map, key, map->key_words, map->slot_words);
}

static hash_word *put_at(struct hashmap *map, size_t home, const hash_word *key)
{
    return hashmap_put_at(map, home, key, map->key_words, map->slot_words);
}

void hashmap_grow(struct hashmap *map, size_t count)
{
    struct hashmap old = *map;
    map->capacity = MAX(old.capacity, 16);
    while (count > hashmap_limit(map->capacity))
        map->capacity *= 2;
    map->shift = 64 - (unsigned)__builtin_ctzll(map->capacity);
    size_t size = size_in_bytes(map);
    map->slots = size < HUGE_PAGE ? xcalloc(size, 1) : huge_alloc(size);
    /* For the reason that huge_alloc gives. */
    for (size_t at = 0; size < HUGE_PAGE && at < size; at += SMALL_PAGE)
        ((volatile u8 *)map->slots)[at] = 0;
    /* One seed for life: the index is the hash's top bits, so growing then writes in order. */
    if (!old.slots)
        map->seed = hash_seed(map->slots);
    map->count = 0;
    map->has_zero_key = false;
    size_t value_size = (map->slot_words - map->key_words) * sizeof(u64);
    hashmap_each (slot, &old)
        memcpy(put_at(map, home_of(map, slot), slot), slot + map->key_words, value_size);
    hashmap_free(&old);
}

static ALWAYS_INLINE hash_word *put_sized(struct hashmap *map, const hash_word *key, unsigned words)
{
    return hashmap_put_at(map, hashmap_home(map, key, words, map->slot_words), key, words,
                          map->slot_words);
}

/* Most keys are short, and a constant size saves their loops. */
hash_word *hashmap_put(struct hashmap *map, const void *key)
{
    hashmap_reserve(map, 1);
    switch (map->key_words) {
    case 2:
        return put_sized(map, key, 2);
    case 3:
        return put_sized(map, key, 3);
    default:
        return put_at(map, home_of(map, key), key);
    }
}

static ALWAYS_INLINE hash_word *get_sized(const struct hashmap *map, const hash_word *key,
                                          unsigned words)
{
    if (hashmap_key_is_zero(key, words))
        return map->has_zero_key ? map->slots + map->capacity * map->slot_words + words : NULL;
    for (size_t index = hashmap_home(map, key, words, map->slot_words);;
         index = (index + 1) & (map->capacity - 1)) {
        hash_word *slot = map->slots + index * map->slot_words;
        if (hashmap_keys_equal(slot, key, words))
            return slot + words;
        if (hashmap_key_is_zero(slot, words))
            return NULL;
    }
}

hash_word *hashmap_get(const struct hashmap *map, const void *key)
{
    if (!map->count)
        return NULL;
    return map->key_words == 1 ? get_sized(map, key, 1) : get_sized(map, key, map->key_words);
}

hash_word *hashmap_next(const struct hashmap *map, const void *slot)
{
    if (!map->slots)
        return NULL;
    hash_word *zero_slot = map->slots + map->capacity * map->slot_words;
    hash_word *next =
        slot ? map->slots + ((const hash_word *)slot - map->slots) + map->slot_words : map->slots;
    while (next < zero_slot && hashmap_key_is_zero(next, map->key_words))
        next += map->slot_words;
    return next < zero_slot || (next == zero_slot && map->has_zero_key) ? next : NULL;
}

/* Copying the empty slots too is faster than a jump that cannot be predicted. */
static ALWAYS_INLINE void copy_sized(const struct hashmap *map, hash_word *out, unsigned key_words,
                                     unsigned slot_words)
{
    const hash_word *slot = map->slots, *end = slot + map->capacity * slot_words;
    for (; slot < end; slot += slot_words) {
        memcpy(out, slot, slot_words * sizeof *slot);
        out += (size_t)slot_words * !hashmap_key_is_zero(slot, key_words);
    }
    memcpy(out, end, slot_words * sizeof *slot);
}

void hashmap_copy_out(const struct hashmap *map, hash_word *out)
{
    if (map->key_words == 2 && map->slot_words == 4 && map->count)
        copy_sized(map, out, 2, 4);
    else if (map->key_words == 2 && map->slot_words == 6 && map->count)
        copy_sized(map, out, 2, 6);
    else if (map->count)
        copy_sized(map, out, map->key_words, map->slot_words);
}

void hashmap_merge(struct hashmap *into, struct hashmap *from,
                   void (*combine)(void *into, void *from))
{
    if (into->count < from->count) {
        struct hashmap larger = *from;
        *from = *into;
        *into = larger;
    }
    for (hash_word *slot = hashmap_next(from, NULL); slot;) {
        hash_word *batch[MERGE_BATCH];
        size_t homes[MERGE_BATCH], count = 0;
        hashmap_reserve(into, MERGE_BATCH);
        for (; slot && count < MERGE_BATCH; slot = hashmap_next(from, slot), count++) {
            batch[count] = slot;
            homes[count] = home_of(into, slot);
        }
        for (size_t i = 0; i < count; i++) {
            const size_t before = into->count;
            hash_word *value = put_at(into, homes[i], batch[i]),
                      *other = batch[i] + from->key_words;
            if (combine && into->count == before)
                combine(value, other);
            else /* a new value is zero, so this also moves one */
                for (unsigned word = 0; word < from->slot_words - from->key_words; word++)
                    value[word] += other[word];
        }
    }
    hashmap_free(from);
}
