#include "base/pool.h"

#include "base/alloc.h"

/* Strings with one hash form a chain. */
struct pooled {
    struct pooled *next;
    size_t size;
    char text[];
};

/* Strings are cut from blocks, which spares a large pool as many calls to free as it has strings.
 */
struct pool_block {
    struct pool_block *older;
    size_t size, used;
    u8 bytes[];
};

static struct pooled *make_room(struct pool *pool, size_t text_size)
{
    const size_t first_block = 256, largest_block = 64 << 10;
    size_t size = (sizeof(struct pooled) + text_size + 8) / 8 * 8;
    struct pool_block *block = pool->newest;
    if (!block || block->size - block->used < size) {
        size_t room = MAX(size, block ? MIN(2 * block->size, largest_block) : first_block);
        block = xcalloc(1, sizeof *block + room);
        *block = (struct pool_block){pool->newest, room};
        pool->newest = block;
    }
    block->used += size;
    return (void *)(block->bytes + block->used - size);
}

static u64 hash_bytes(struct span bytes, u64 seed)
{
    u64 hash = seed ^ bytes.size;
    for (size_t at = 0; at < bytes.size; at += 8) {
        u64 word = 0;
        if (bytes.size - at >= 8)
            memcpy(&word, bytes.data + at, 8);
        else
            memcpy(&word, bytes.data + at, bytes.size - at);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 29;
    }
    return hash;
}

static const char *find_in_chain(u64 chain, struct span bytes)
{
    for (struct pooled *old = (struct pooled *)chain; old; old = old->next)
        if (old->size == bytes.size && (!bytes.size || !memcmp(old->text, bytes.data, bytes.size)))
            return old->text;
    return NULL;
}

const char *pool_find(const struct pool *pool, struct span bytes)
{
    if (!pool->strings.slots)
        return NULL;
    const u64 *chain = hashmap_get(&pool->strings, &(u64){hash_bytes(bytes, pool->strings.seed)});
    return chain ? find_in_chain(*chain, bytes) : NULL;
}

const char *pool_intern(struct pool *pool, struct span bytes)
{
    if (!pool->strings.slots) {
        hashmap_init(&pool->strings, 1, 1);
        hashmap_reserve(&pool->strings, 1);
    }
    u64 hash = hash_bytes(bytes, pool->strings.seed);
    u64 *chain = hashmap_put(&pool->strings, &hash);
    const char *known = find_in_chain(*chain, bytes);
    if (known)
        return known;
    struct pooled *fresh = make_room(pool, bytes.size);
    fresh->next = (struct pooled *)*chain;
    fresh->size = bytes.size;
    if (bytes.size)
        memcpy(fresh->text, bytes.data, bytes.size);
    *chain = (uintptr_t)fresh;
    return fresh->text;
}

size_t pooled_size(const char *pooled)
{
    return CONTAINER_OF(pooled, const struct pooled, text)->size;
}

void pool_free(struct pool *pool)
{
    while (pool->newest) {
        struct pool_block *block = pool->newest;
        pool->newest = block->older;
        free(block);
    }
    hashmap_free(&pool->strings);
}
