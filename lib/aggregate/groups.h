/* A value for each group of samples. Its size, like the key's, is chosen at run time. */
#pragma once

#include "aggregate/amount.h"
#include "aggregate/grouping.h"
#include "scan/consumer.h"

/* The context of the consumers that group. */
struct group_setup {
    const struct grouping *grouping;
    struct symbols *symbols;
};

struct groups {
    struct grouper grouper;
    struct hashmap table;
};

/* Keys may have `extra_words` of the caller's own after the grouping's. */
void groups_init(struct groups *groups, const struct group_setup *setup, unsigned extra_words,
                 size_t value_size);
void groups_free(struct groups *groups);

static inline void *groups_put(struct groups *groups, const u64 *key)
{
    return hashmap_put(&groups->table, key);
}

/* `key` is declared by the macro. */
#define groups_each(key, groups) hashmap_each (key, &(groups)->table)

static inline void *groups_value(const struct groups *groups, hash_word *key)
{
    return key + groups->table.key_words;
}

/* Its state starts with a struct groups, whose values are struct amounts. */
extern const struct consumer_type amounts_consumer;
