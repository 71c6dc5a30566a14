#include "aggregate/chain_cache.h"

enum {
    /* Workers divide the slots among them. With its words, a slot takes 80 bytes. */
    MOST_SLOT_BITS = 16,
    SLOTS_OF_ALL = 1 << 19,
    WORDS_FOR_A_SLOT = 8,
    HEAD_WORDS = 4,
    RESTS_PER_MISS = 16,
};

struct chain_cache chain_cache_for(unsigned jobs)
{
    struct chain_cache cache = {MOST_SLOT_BITS};
    while ((size_t)jobs << cache.slot_bits > SLOTS_OF_ALL)
        cache.slot_bits--;
    return cache;
}

void chain_cache_free(struct chain_cache *cache)
{
    free(cache->slots);
    vec_free(&cache->words);
    *cache = (struct chain_cache){cache->slot_bits};
}

/* It need not be seeded: a collision only costs the lookups that would have been saved. */
static u64 mix(u64 hash, const u64 *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = (hash << 23 | hash >> 41) + words[i] * 0x9e3779b97f4a7c15;
    return (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
}

/* Where most chains are new, looking for them costs more than it saves. */
static void forget(struct chain_cache *cache)
{
    cache->rest = cache->hits < cache->misses / 2 ? RESTS_PER_MISS * cache->misses : 0;
    cache->hits = cache->misses = cache->words.count = 0;
    free(cache->slots);
    cache->slots = xcalloc(BIT(cache->slot_bits), sizeof *cache->slots);
}

struct known_chain *chain_cache_find(struct chain_cache *cache, struct locator *locator,
                                     const struct sample *sample, u32 root, u32 start)
{
    if (!cache->slots || cache->words.count > (size_t)WORDS_FOR_A_SLOT << cache->slot_bits)
        forget(cache);
    if (cache->rest) {
        cache->rest--;
        return NULL;
    }
    const struct call_chain *chain = &sample->chain;
    const u64 *words = chain->addresses + start;
    u32 count = chain->count - start;
    const struct locator_scope *scope = &locator->scope;
    locator_enter(locator, sample);
    u64 flags = (u64)sample->mode << 8 | (u64)!start << 3 | (u64)chain->is_full << 2 |
                (u64)chain->is_walked << 1 | !!(sample->has & HAS_EXACT_IP);
    const u64 head[HEAD_WORDS] = {start ? 0 : sample->ip, flags << 32 | root,
                                  (u64)scope->user << 32 | scope->kernel,
                                  (u64)scope->eventual << 32 | scope->generated};

    u64 hash = mix(mix(0, head, HEAD_WORDS), words, count);
    struct chain_slot *slot = &cache->slots[hash >> (64 - cache->slot_bits)];
    size_t size = count * sizeof(u64);
    if (slot->count == HEAD_WORDS + count &&
        !memcmp(cache->words.items + slot->start, head, sizeof head) &&
        !memcmp(cache->words.items + slot->start + HEAD_WORDS, words, size)) {
        cache->hits++;
        return &slot->chain;
    }

    cache->misses++;
    *slot = (struct chain_slot){(u32)cache->words.count, HEAD_WORDS + count};
    vec_reserve(&cache->words, cache->words.count + slot->count);
    memcpy(cache->words.items + slot->start, head, sizeof head);
    memcpy(cache->words.items + slot->start + HEAD_WORDS, words, size);
    cache->words.count += slot->count;
    return &slot->chain;
}
