#include "aggregate/stack_times.h"

#include <pthread.h>

enum {
    BATCH_SIZE = 256
};

struct batch {
    size_t count;
    struct timed_stack {
        u64 stack, time, weight;
    } list[BATCH_SIZE];
};

struct time_key {
    u64 stack, interval; /* the latter is a time, shifted */
};

struct stack_times {
    pthread_mutex_t lock;
    MAP(struct time_key, struct amount) amounts;
    u64 first, last;
    unsigned shift;
    unsigned jobs;
    struct batch *batches[]; /* by worker, and one for the scan's own thread */
};

struct stack_times *stack_times_new(unsigned jobs)
{
    struct stack_times *times = xcalloc(1, sizeof *times + (jobs + 1) * sizeof(struct batch *));
    pthread_mutex_init(&times->lock, NULL);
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

/* Of samples that are in no node. The top bit sets it apart from a node's number. */
static u64 key_of_function(u32 event, struct function function)
{
    return mix(mix_function(1, function), event) | BIT(63);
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

static void flush(struct stack_times *times, struct batch *batch)
{
    if (!batch || !batch->count)
        return;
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
                const struct sample *sample, u64 stack)
{
    if ((sample->has & (HAS_TIME | HAS_WAIT)) != HAS_TIME || !worker->is_selected)
        return;
    struct batch **batch = &times->batches[worker->number];
    if (!*batch)
        *batch = NEW(struct batch);
    (*batch)->list[(*batch)->count++] =
        (struct timed_stack){stack, sample->time, sample_weight(sample)};
    if ((*batch)->count == BATCH_SIZE)
        flush(times, *batch);
}

void stack_times_add(struct stack_times *times, const struct scan_worker *worker,
                     const struct sample *sample, u32 node)
{
    add(times, worker, sample, node);
}

void stack_times_add_alone(struct stack_times *times, struct scan_worker *worker,
                           const struct sample *sample, struct symbols *symbols)
{
    struct function function = function_at(symbols, locate_sample(&worker->locator, sample));
    add(times, worker, sample, key_of_function(sample->event, named_or_file(function)));
}

struct timed_amounts stack_times_list(struct stack_times *times, const struct stack_tree *fine,
                                      const u32 *numbers, const struct stack_tree *folded)
{
    for (unsigned worker = 0; worker <= times->jobs; worker++)
        flush(times, times->batches[worker]);
    MAP(u64, u32) nodes = {0};
    for (size_t i = 0; i < fine->nodes.count; i++)
        if (fine->nodes.items[i].self.samples && numbers[i] != NO_NODE)
            *map_put(&nodes, (u64)i) = numbers[i];
    vec_each (node, &folded->nodes)
        if (node->depth == 1)
            *map_put(&nodes, key_of_function(node_event(folded, node), node->function)) =
                (u32)(node - folded->nodes.items);

    u64 origin = times->first >> times->shift;
    struct timed_amounts amounts = {
        .first = times->first, times->last, origin << times->shift, BIT(times->shift)};
    map_each (entry, &times->amounts) {
        const u32 *node = map_get(&nodes, entry->key.stack);
        if (node)
            vec_push(&amounts.list, (struct timed_amount){
                                        *node, (u32)(entry->key.interval - origin), entry->value});
    }
    map_free(&nodes);
    return amounts;
}

static int by_node_and_interval(const void *left, const void *right)
{
    const struct timed_amount *a = left, *b = right;
    return a->node != b->node ? COMPARE(a->node, b->node) : COMPARE(a->interval, b->interval);
}

void timed_amounts_sum(struct timed_amounts *amounts)
{
    MAP(u64, struct amount) sums = {0};
    vec_each (part, &amounts->list)
        amount_add(map_put(&sums, (u64)part->node << 32 | part->interval), part->amount);
    amounts->list.count = 0;
    map_each (sum, &sums)
        vec_push(&amounts->list,
                 (struct timed_amount){(u32)(sum->key >> 32), (u32)sum->key, sum->value});
    map_free(&sums);
    vec_sort(&amounts->list, by_node_and_interval);
}
