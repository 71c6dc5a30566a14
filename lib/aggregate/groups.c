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

struct amounts {
    struct groups groups;
    /* The last sample and its key, which the counters that it read have too, but for the event. */
    const struct recording *recording;
    u64 moment, ip;
    i32 tid;
    u64 key[MAX_GROUP_WORDS];
};

static void *create(void *setup)
{
    struct amounts *amounts = NEW(struct amounts);
    groups_init(&amounts->groups, setup, 0, sizeof(struct amount));
    return amounts;
}

static void take(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct amounts *amounts = state;
    if ((sample->has & HAS_READING) && amounts->recording == worker->recording &&
        amounts->moment == sample->moment && amounts->ip == sample->ip &&
        amounts->tid == sample->tid)
        set_group_event(amounts->key, sample->event);
    else
        grouper_key(&amounts->groups.grouper, worker, sample, amounts->key);
    amounts->recording = worker->recording;
    amounts->moment = sample->moment;
    amounts->ip = sample->ip;
    amounts->tid = sample->tid;
    amount_add(groups_put(&amounts->groups, amounts->key), amount_of(sample));
}

static void end_recording(void *amounts, UNUSED struct notes *notes)
{
    ((struct amounts *)amounts)->recording = NULL;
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
    .end_recording = end_recording,
    .merge = merge,
    .destroy = destroy,
};
