#include "model/history.h"

#include "base/vec.h"

struct version {
    u64 moment, value;
};

/* Lives in the hash table's value words. */
struct __attribute__((may_alias)) versions {
    struct version *items;
    size_t count, capacity;
};

void history_init(struct history *history)
{
    hashmap_init(&history->keys, 1, (sizeof(struct versions) + 7) / 8);
}

void history_free(struct history *history)
{
    hashmap_each (slot, &history->keys)
        free(((struct versions *)(slot + 1))->items);
    hashmap_free(&history->keys);
}

void history_set(struct history *history, u64 key, u64 moment, u64 value)
{
    struct versions *versions = (struct versions *)hashmap_put(&history->keys, &key);
    if (versions->count && vec_last(versions)->moment >= moment)
        vec_last(versions)->value = value;
    else
        vec_push(versions, (struct version){moment, value});
}

u64 history_at(const struct history *history, u64 key, u64 moment, struct moment_range *valid)
{
    const struct versions *versions = (struct versions *)hashmap_get(&history->keys, &key);
    if (!versions)
        return 0;
    size_t past = 0, future = versions->count;
    while (past < future) {
        size_t middle = past + (future - past) / 2;
        if (versions->items[middle].moment <= moment)
            past = middle + 1;
        else
            future = middle;
    }
    if (valid && past)
        valid->from = MAX(valid->from, versions->items[past - 1].moment);
    if (valid && past < versions->count)
        valid->until = MIN(valid->until, versions->items[past].moment);
    return past ? versions->items[past - 1].value : 0;
}
