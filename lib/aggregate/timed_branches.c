#include "aggregate/timed_branches.h"

struct counter {
    struct groups groups;
    bool keeps_sources;
};

static void *create(void *context)
{
    const struct timed_branch_setup *setup = context;
    struct counter *counter = NEW(struct counter);
    counter->keeps_sources = setup->keeps_sources;
    groups_init(&counter->groups, &setup->groups, setup->keeps_sources ? 2 : 0,
                sizeof(struct timed_branches));
    return counter;
}

static struct timed_branches *group_of(struct counter *counter, struct scan_worker *worker,
                                       const struct sample *sample, struct place source)
{
    struct grouper *grouper = &counter->groups.grouper;
    u64 key[MAX_GROUP_WORDS];
    grouper_key_with_code(grouper, worker, sample, grouper_code_at(grouper, source), key);
    if (counter->keeps_sources) {
        key[counter->groups.table.key_words - 2] = source.module;
        key[counter->groups.table.key_words - 1] = source.offset;
    }
    return groups_put(&counter->groups, key);
}

static void take(void *state, struct scan_worker *worker, const struct sample *sample)
{
    const struct branch_stack *stack = &sample->branches;
    locator_enter(&worker->locator, sample);
    for (u32 i = 0; i < stack->count; i++) {
        if (branch_is_padding(&stack->entries[i]))
            continue;
        struct timed_branches *group =
            group_of(state, worker, sample, locate(&worker->locator, stack->entries[i].from));
        u64 flags = branch_flags(stack, i);
        group->count++;
        group->judged += !!(flags & BRANCH_PREDICTION_MASK);
        group->mispredicts += flags & BRANCH_MISPREDICTED;
    }
}

static void merge(void *into, void *from)
{
    hashmap_merge(&((struct counter *)into)->groups.table, &((struct counter *)from)->groups.table,
                  NULL);
}

static void destroy(void *counter)
{
    groups_free(&((struct counter *)counter)->groups);
    free(counter);
}

const struct consumer_type timed_branches_consumer = {
    .kinds = KINDS(KIND_SAMPLE) | KINDS(KIND_FLOW),
    .needs = HAS_BRANCHES,
    .create = create,
    .take = take,
    .merge = merge,
    .destroy = destroy,
};
