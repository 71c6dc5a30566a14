#include "aggregate/stack_times.h"

#include <pthread.h>

enum {
    BATCH_SIZE = 256
};

/* Marks the keys of samples that are in no tree. The other keys are the numbers of nodes. */
#define IS_ALONE BIT(63)

struct batch {
    size_t count;
    struct timed_stack {
        u64 stack, time, weight;
        struct place place; /* of a sample that is in no tree, until `stack` is worked out */
        u32 event;
    } list[BATCH_SIZE];
};

struct time_key {
    u64 stack, interval; /* the latter is a time, shifted */
};

struct stack_times {
    struct symbols *symbols;
    pthread_mutex_t lock;
    MAP(struct time_key, struct amount) amounts;
    u64 first, last;
    unsigned shift;
    unsigned jobs;
    struct batch *batches[]; /* by worker, and one for the scan's own thread */
};

struct stack_times *stack_times_new(struct symbols *symbols, unsigned jobs)
{
    struct stack_times *times = xcalloc(1, sizeof *times + (jobs + 1) * sizeof(struct batch *));
    pthread_mutex_init(&times->lock, NULL);
    times->symbols = symbols;
    times->first = UINT64_MAX;
    times->jobs = jobs;
    return times;
}

void stack_times_free(struct stack_times *times)
{
    if (!times)
        return;
    for (unsigned worker = 0; worker <= times->jobs; worker++)
        free(times->batches[worker]);
    map_free(&times->amounts);
    pthread_mutex_destroy(&times->lock);
    free(times);
}

static u64 mix(u64 hash, u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static u64 mix_function(u64 hash, struct function function)
{
    return mix(mix(hash, (u64)function.kind << 32 | function.module), function.offset);
}

static u64 key_of_function(u32 event, struct function function)
{
    return mix(mix_function(1, function), event) | IS_ALONE;
}

static void widen_intervals(struct stack_times *times)
{
    unsigned shift = times->shift;
    while ((times->last >> shift) - (times->first >> shift) >= MOST_INTERVALS)
        shift++;
    if (shift == times->shift)
        return;
    __auto_type finer = times->amounts;
    memset(&times->amounts, 0, sizeof times->amounts);
    map_reserve(&times->amounts, map_count(&finer));
    map_each (entry, &finer)
        amount_add(map_put(&times->amounts,
                           {entry->key.stack, entry->key.interval >> (shift - times->shift)}),
                   entry->value);
    map_free(&finer);
    times->shift = shift;
}

/* Together, so that their cache misses overlap. */
static void count_stacks(struct stack_times *times, const struct timed_stack *stacks, size_t count)
{
    struct time_key keys[MAP_BATCH];
    struct amount *amounts[MAP_BATCH];
    for (size_t i = 0; i < count; i++)
        keys[i] = (struct time_key){stacks[i].stack, stacks[i].time >> times->shift};
    map_put_batch(&times->amounts, keys, count, amounts);
    for (size_t i = 0; i < count; i++)
        amount_add(amounts[i], (struct amount){stacks[i].weight, 1});
}

/* In one loop, so that the cache misses of the lookups overlap. */
static void find_functions(struct symbols *symbols, struct batch *batch)
{
    for (struct timed_stack *each = batch->list; each < batch->list + batch->count; each++)
        if (each->stack == IS_ALONE)
            each->stack =
                key_of_function(each->event, named_or_file(function_at(symbols, each->place)));
}

static void flush(struct stack_times *times, struct batch *batch)
{
    if (!batch || !batch->count)
        return;
    find_functions(times->symbols, batch);
    const struct timed_stack *end = batch->list + batch->count;
    pthread_mutex_lock(&times->lock);
    for (const struct timed_stack *each = batch->list; each < end; each++) {
        times->first = MIN(times->first, each->time);
        times->last = MAX(times->last, each->time);
    }
    widen_intervals(times);
    for (size_t first = 0; first < batch->count; first += MAP_BATCH)
        count_stacks(times, batch->list + first, MIN(batch->count - first, MAP_BATCH));
    pthread_mutex_unlock(&times->lock);
    batch->count = 0;
}

static void add(struct stack_times *times, const struct scan_worker *worker,
                const struct sample *sample, u64 stack, struct place place)
{
    if ((sample->has & (HAS_TIME | HAS_WAIT)) != HAS_TIME || !worker->is_selected)
        return;
    struct batch **batch = &times->batches[worker->number];
    if (!*batch)
        *batch = NEW(struct batch);
    (*batch)->list[(*batch)->count++] =
        (struct timed_stack){stack, sample->time, sample_weight(sample), place, sample->event};
    if ((*batch)->count == BATCH_SIZE)
        flush(times, *batch);
}

void stack_times_add(struct stack_times *times, const struct scan_worker *worker,
                     const struct sample *sample, u32 node)
{
    add(times, worker, sample, node, (struct place){0});
}

void stack_times_add_alone(struct stack_times *times, const struct scan_worker *worker,
                           const struct sample *sample, struct place place)
{
    add(times, worker, sample, IS_ALONE, place);
}

struct timed_amounts stack_times_list(struct stack_times *times, const u32 *numbers,
                                      const struct stack_tree *folded)
{
    for (unsigned worker = 0; worker <= times->jobs; worker++)
        flush(times, times->batches[worker]);
    MAP(u64, u32) nodes = {0};
    vec_each (node, &folded->nodes)
        if (node->depth == 1)
            *map_put(&nodes, key_of_function(node_event(folded, node), node->function)) =
                (u32)(node - folded->nodes.items);

    u64 origin = times->first >> times->shift;
    struct timed_amounts amounts = {
        .first = times->first, times->last, origin << times->shift, BIT(times->shift)};
    vec_reserve(&amounts.list, map_count(&times->amounts));
    map_each (entry, &times->amounts) {
        u64 stack = entry->key.stack;
        const u32 *alone = stack & IS_ALONE ? map_get(&nodes, stack) : NULL;
        u32 node = alone ? *alone : stack & IS_ALONE ? NO_NODE : numbers[stack];
        if (node != NO_NODE)
            vec_push(&amounts.list, (struct timed_amount){node, (u32)(entry->key.interval - origin),
                                                          entry->value});
    }
    map_free(&nodes);
    return amounts;
}

static u32 node_of(const struct timed_amount *part)
{
    return part->node;
}

static u32 interval_of(const struct timed_amount *part)
{
    return part->interval;
}

/* A counting sort, since there are millions. It keeps the order of parts that have one key. */
static inline void sort_by(struct timed_amounts *amounts, u32 (*key)(const struct timed_amount *))
{
    size_t keys = 0;
    vec_each (part, &amounts->list)
        keys = MAX(keys, (size_t)key(part) + 1);
    AUTO_FREE size_t *starts = xcalloc(keys + 1, sizeof *starts);
    vec_each (part, &amounts->list)
        starts[key(part) + 1]++;
    for (size_t i = 1; i < keys; i++)
        starts[i] += starts[i - 1];
    AUTO_FREE struct timed_amount *sorted = xcalloc(amounts->list.count, sizeof *sorted);
    vec_each (part, &amounts->list)
        sorted[starts[key(part)]++] = *part;
    for (size_t i = 0; i < amounts->list.count; i++)
        amounts->list.items[i] = sorted[i];
}

void timed_amounts_sort_by_interval(struct timed_amounts *amounts)
{
    sort_by(amounts, interval_of);
}

void timed_amounts_sum(struct timed_amounts *amounts)
{
    sort_by(amounts, interval_of);
    sort_by(amounts, node_of);
    struct timed_amount *sums = amounts->list.items;
    size_t count = 0;
    vec_each (part, &amounts->list) {
        if (count && sums[count - 1].node == part->node &&
            sums[count - 1].interval == part->interval)
            amount_add(&sums[count - 1].amount, part->amount);
        else
            sums[count++] = *part;
    }
    amounts->list.count = count;
}
