#include "decoders/pt/blocks.h"

#include "decoders/pt/instructions.h"

enum {
    MAX_BLOCK_INSTRUCTIONS = 256,
    RECENT_BITS = 13,
    SLAB_BLOCKS = 1024,
    MAX_SLABS = 1024,
};

struct block_cache {
    struct code_reader code;
    struct locator *locator;
    unsigned width;
    struct hashmap regions, blocks;
    VEC(struct block *) slabs;
    size_t used; /* blocks of the last slab */
    /* By address alone, and so only good for the selection that found them. */
    u64 selection;
    struct recent_block {
        u64 address, selection;
        struct block *block;
    } recent[1 << RECENT_BITS];
};

static void make_empty(struct block_cache *cache)
{
    hashmap_init(&cache->regions, 5, 1);
    hashmap_init(&cache->blocks, 2, 1);
    cache->used = SLAB_BLOCKS;
    cache->selection++;
}

static void drop_blocks(struct block_cache *cache)
{
    hashmap_each (slot, &cache->regions)
        free((void *)(uintptr_t)slot[cache->regions.key_words]);
    hashmap_free(&cache->regions);
    hashmap_free(&cache->blocks);
    vec_each (slab, &cache->slabs)
        free(*slab);
    vec_free(&cache->slabs);
}

struct block_cache *block_cache_new(struct code_reader code, struct locator *locator)
{
    struct block_cache *cache = NEW(struct block_cache);
    cache->code = code;
    cache->locator = locator;
    make_empty(cache);
    return cache;
}

void block_cache_free(struct block_cache *cache)
{
    drop_blocks(cache);
    free(cache);
}

void block_cache_select(struct block_cache *cache, unsigned width)
{
    cache->width = width;
    cache->selection++;
}

bool block_cache_is_full(const struct block_cache *cache)
{
    return cache->slabs.count > MAX_SLABS;
}

void block_cache_clear(struct block_cache *cache)
{
    drop_blocks(cache);
    make_empty(cache);
}

static const struct code_region *region_at(struct block_cache *cache, u64 address)
{
    const struct region *region = locate_region(cache->locator, address);
    const struct patches *patches = &cache->locator->tasks->patches;
    bool is_patched = region->start < patches->end && patches->start < region->end;
    u32 version = is_patched ? cache->locator->scope.patches : 0;
    u64 key[] = {region->start, region->end, region->bias, (u64)cache->width << 32 | region->module,
                 version};
    u64 *known = hashmap_put(&cache->regions, key);
    if (!*known) {
        struct code_region *made = NEW(struct code_region);
        *made = (struct code_region){*region, cache->width, version};
        *known = (uintptr_t)made;
    }
    return (const struct code_region *)(uintptr_t)*known;
}

static struct block decode(const struct block_cache *cache, const struct code_region *region,
                           u64 address, u64 end, unsigned most)
{
    return decode_block(cache->code, &cache->locator->tasks->patches, region, address, end, most);
}

static struct block *find_block(struct block_cache *cache, const struct code_region *region,
                                u64 address)
{
    u64 *known = hashmap_put(&cache->blocks, (u64[]){address, (uintptr_t)region});
    if (!*known) {
        if (cache->used == SLAB_BLOCKS) {
            vec_push(&cache->slabs, xcalloc(SLAB_BLOCKS, sizeof(struct block)));
            cache->used = 0;
        }
        struct block *block = *vec_last(&cache->slabs) + cache->used;
        *block = decode(cache, region, address, UINT64_MAX, MAX_BLOCK_INSTRUCTIONS);
        block->number = (u32)((cache->slabs.count - 1) * SLAB_BLOCKS + cache->used++);
        *known = (uintptr_t)block;
    }
    return (struct block *)(uintptr_t)*known;
}

struct block *block_at(struct block_cache *cache, u64 address)
{
    struct recent_block *recent =
        &cache->recent[address * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];
    if (UNLIKELY(recent->address != address || recent->selection != cache->selection))
        *recent = (struct recent_block){address, cache->selection,
                                        find_block(cache, region_at(cache, address), address)};
    return recent->block;
}

struct block *block_beside(struct block_cache *cache, const struct block *block, u64 address)
{
    return find_block(cache, block->region, address);
}

struct block *block_numbered(const struct block_cache *cache, u32 number)
{
    return cache->slabs.items[number / SLAB_BLOCKS] + number % SLAB_BLOCKS;
}

unsigned block_instructions_before(struct block_cache *cache, const struct block *block,
                                   u64 address)
{
    return decode(cache, block->region, block->start, address, block->instructions).instructions;
}

u64 block_instruction_address(struct block_cache *cache, const struct block *block, unsigned index)
{
    return decode(cache, block->region, block->start, UINT64_MAX, index).after;
}

void find_block_home(struct block_cache *cache, struct block *block)
{
    const struct region *region = &block->region->region;
    enum branch_type type = branch_type(block->flags);
    bool is_jump =
        type == BRANCH_CONDITIONAL || type == BRANCH_JUMP || type == BRANCH_INDIRECT_JUMP;
    struct place place = block_place(block, block->last);
    u64 start, size;
    if (is_jump && cache->code.find_function &&
        cache->code.find_function(cache->code.context, place, &start, &size) && size) {
        block->home = start - region->bias;
        block->home_size = size;
    } else {
        /* No code can start at the very last address. */
        block->home = UINT64_MAX;
        block->home_size = 1;
    }
}

struct block *link_block(struct block_cache *cache, struct block *block, bool taken)
{
    u64 address = taken ? block->target : block->after;
    if (!block_has_link(block, taken))
        return block_at(cache, address);
    block->links[taken] = find_block(cache, block->region, address);
    return block->links[taken];
}

void find_block_way(struct block_cache *cache, struct block *block)
{
    struct block *at = block;
    unsigned steps = 0;
    for (; steps < MAX_DIRECT_BRANCHES && needs_no_packet(at) &&
           block_has_link(at, at->kind == BLOCK_DIRECT);
         steps++)
        at = next_block(cache, at, at->kind == BLOCK_DIRECT);
    block->knows_way = true;
    block->is_endless = steps == MAX_DIRECT_BRANCHES;
}
