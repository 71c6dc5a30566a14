#include "aggregate/chain_cache.h"

enum {
    SLOT_BITS = 16,
    MOST_WORDS = 1 << 19,
    HEAD_WORDS = 4,
};

void chain_cache_free(struct chain_cache *cache)
{
    free(cache->slots);
    vec_free(&cache->words);
    *cache = (struct chain_cache){0};
}

/* It need not be seeded: a collision only costs the lookups that would have been saved. */
static u64 mix(u64 hash, const u64 *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = (hash << 23 | hash >> 41) + words[i] * 0x9e3779b97f4a7c15;
    return (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
}

struct known_chain *chain_cache_find(struct chain_cache *cache, struct locator *locator,
                                     const struct sample *sample, u32 root)
{
    const struct call_chain *chain = &sample->chain;
    const struct locator_scope *scope = &locator->scope;
    locator_enter(locator, sample);
    u64 flags = (u64)sample->mode << 8 | (u64)chain->is_full << 2 | (u64)chain->is_walked << 1 |
                !!(sample->has & HAS_EXACT_IP);
    const u64 head[HEAD_WORDS] = {sample->ip, flags << 32 | root,
                                  (u64)scope->user << 32 | scope->kernel,
                                  (u64)scope->eventual << 32 | scope->generated};
    if (!cache->slots || cache->words.count > MOST_WORDS) {
        free(cache->slots);
        cache->slots = xcalloc(BIT(SLOT_BITS), sizeof *cache->slots);
        cache->words.count = 0;
    }

    u64 hash = mix(mix(0, head, HEAD_WORDS), chain->addresses, chain->count);
    struct chain_slot *slot = &cache->slots[hash >> (64 - SLOT_BITS)];
    size_t size = chain->count * sizeof(u64);
    if (slot->count == HEAD_WORDS + chain->count &&
        !memcmp(cache->words.items + slot->start, head, sizeof head) &&
        !memcmp(cache->words.items + slot->start + HEAD_WORDS, chain->addresses, size))
        return &slot->chain;

    *slot = (struct chain_slot){(u32)cache->words.count, HEAD_WORDS + chain->count};
    vec_reserve(&cache->words, cache->words.count + slot->count);
    memcpy(cache->words.items + slot->start, head, sizeof head);
    memcpy(cache->words.items + slot->start + HEAD_WORDS, chain->addresses, size);
    cache->words.count += slot->count;
    return &slot->chain;
}
