/* Gives each distinct branch a small number, from 1, that is the same in all workers. */
#pragma once

#include <pthread.h>

#include "aggregate/pair_key.h"
#include "base/count_cache.h"
#include "base/map.h"

struct branch_numbers {
    pthread_mutex_t lock;
    MAP(struct pair_key, u32) numbers;
    VEC(struct pair_key) branches;
    VEC(u16) events; /* theirs again, since that is all that most are asked for */
};

void branch_numbers_init(struct branch_numbers *numbers);
void branch_numbers_free(struct branch_numbers *numbers);

/*
 * What one worker remembers, to spare it the lock. Most branches fit the buckets of a count cache,
 * with their numbers in place of the counts; finding one there takes no unpredictable jump.
 */
struct number_cache {
    struct branch_numbers *shared;
    struct cache_bucket *buckets;
    unsigned bucket_bits, next_victim;
    u64 asked;
    MAP(struct pair_key, u32) others;
};

/* Takes at most `bytes`, and at least 2 MB. */
void number_cache_init(struct number_cache *cache, struct branch_numbers *shared, size_t bytes);
void number_cache_free(struct number_cache *cache);

void number_branches(struct number_cache *cache, const struct pair_key *keys, size_t count,
                     u32 *numbers);
