#include "aggregate/groups.h"

void groups_init(struct groups *groups, const struct group_setup *setup, unsigned extra_words,
                 size_t value_size)
{
    grouper_init(&groups->grouper, setup->grouping, setup->symbols);
    hashmap_init(&groups->table, grouping_words(setup->grouping) + extra_words,
                 (unsigned)(value_size + 7) / 8);
}

void groups_free(struct groups *groups)
{
    grouper_free(&groups->grouper);
    hashmap_free(&groups->table);
}

static void *create(void *setup)
{
    struct groups *groups = NEW(struct groups);
    groups_init(groups, setup, 0, sizeof(struct amount));
    return groups;
}

static void take(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct groups *groups = state;
    u64 key[MAX_GROUP_WORDS];
    grouper_key(&groups->grouper, worker, sample, key);
    amount_add(groups_put(groups, key), amount_of(sample));
}

static void combine(void *into, void *from)
{
    amount_add(into, *(const struct amount *)from);
}

static void merge(void *into, void *from)
{
    hashmap_merge(&((struct groups *)into)->table, &((struct groups *)from)->table, combine);
}

static void destroy(void *groups)
{
    groups_free(groups);
    free(groups);
}

const struct consumer_type amounts_consumer = {
    .kinds = KINDS(KIND_SAMPLE),
    .create = create,
    .take = take,
    .merge = merge,
    .destroy = destroy,
};
