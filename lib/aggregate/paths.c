#include "aggregate/paths.h"

#include "base/partitioned.h"

/* Numbers count from 1, and include the event. */
struct branch_numbers {
    MAP(struct pair_key, u32) map;
};

struct paths {
    unsigned length;
    size_t key_size; /* the numbers, and a 0 if that makes whole words */
    struct partitioned table;

    pthread_mutex_t lock; /* around the numbers */
    struct branch_numbers numbers;
    VEC(struct pair_key) branches;
};

/* An executed branch of the stack in hand. */
struct path_step {
    u32 run; /* how many steps, up to this one, followed each other without a break */
    bool missed, is_judged;
};

struct path_counter {
    struct paths *paths;
    struct partition_queues queues;
    struct branch_numbers known; /* this worker's copy, which spares it the lock */
    struct hashmap in_doubt;     /* the paths whose newest range is RANGE_REPEATED */
    /* Of the stack in hand, newest first: */
    VEC(struct pair_key) keys;
    VEC(struct path_step) steps;
    VEC(u32) numbers;
    bool ends_in_repeat;
};

struct paths *paths_new(unsigned length)
{
    struct paths *paths = NEW(struct paths);
    paths->length = length;
    paths->key_size = (length + length % 2) * sizeof(u32);
    partitioned_init(&paths->table, paths->key_size, paths->key_size + sizeof(struct path_counts));
    pthread_mutex_init(&paths->lock, NULL);
    return paths;
}

void paths_free(struct paths *paths)
{
    partitioned_free(&paths->table);
    pthread_mutex_destroy(&paths->lock);
    map_free(&paths->numbers.map);
    vec_free(&paths->branches);
    free(paths);
}

struct pair_key paths_branch(const struct paths *paths, u32 number)
{
    return paths->branches.items[number - 1];
}

static void *create(void *context)
{
    struct path_counter *counter = NEW(struct path_counter);
    counter->paths = context;
    queues_init(&counter->queues, &counter->paths->table);
    hashmap_init(&counter->in_doubt, (unsigned)counter->paths->key_size / 8,
                 sizeof(struct path_counts) / 8);
    return counter;
}

static void destroy(void *state)
{
    struct path_counter *counter = state;
    queues_free(&counter->queues);
    map_free(&counter->known.map);
    hashmap_free(&counter->in_doubt);
    vec_free(&counter->keys);
    vec_free(&counter->steps);
    vec_free(&counter->numbers);
    free(counter);
}

/* `newer` is the step before, and is only read if the entry opens a range. */
static bool continues_run(struct path_counter *counter, const struct scan_worker *worker,
                          const struct branch_stack *stack, u32 index, struct place start,
                          const struct pair_key *newer)
{
    /* A path, unlike a range, may go on within the context. */
    struct branch_stack whole = *stack;
    whole.count += whole.context;
    u32 closer;
    if (!range_closer(&whole, index, &closer))
        return false;
    if (UNLIKELY(worker->recording->catalog->revision == REVISION_FIRST))
        return stack->entries[index].to <= stack->entries[closer].from;
    enum range_verdict verdict =
        judge_range(start, pair_first(*newer), closes_repeat(stack, closer));
    counter->ends_in_repeat |= verdict == RANGE_REPEATED;
    return verdict == RANGE_RAN || verdict == RANGE_REPEATED;
}

static void list_steps(struct path_counter *counter, struct scan_worker *worker,
                       const struct sample *sample)
{
    const struct branch_stack stack = sample->branches;
    u32 run = 0, count = 0, end = stack.count + MIN(stack.context, counter->paths->length - 1);
    vec_reserve(&counter->keys, end + 1);
    vec_reserve(&counter->steps, end + 1);
    struct pair_key *keys = counter->keys.items, newer = {0};
    struct path_step *steps = counter->steps.items;
    counter->ends_in_repeat = false;
    locator_enter(&worker->locator, sample);
    for (u32 i = 0; i < end; i++) {
        if (!branch_was_executed(&stack, i))
            continue;
        struct place to = locate(&worker->locator, stack.entries[i].to);
        struct place from = locate(&worker->locator, stack.entries[i].from);
        u64 flags = branch_flags(&stack, i);
        run = continues_run(counter, worker, &stack, i, to, &newer) ? run + 1 : 1;
        steps[count] =
            (struct path_step){run, flags & BRANCH_MISPREDICTED, flags & BRANCH_PREDICTION_MASK};
        keys[count++] = newer = pair_key(sample->event, from, to, false);
    }
    counter->keys.count = counter->steps.count = count;
}

static u32 number_branch(struct paths *paths, struct pair_key key)
{
    pthread_mutex_lock(&paths->lock);
    u32 *slot = map_put(&paths->numbers.map, key);
    if (!*slot) {
        vec_push(&paths->branches, key);
        *slot = (u32)paths->branches.count;
    }
    u32 number = *slot;
    pthread_mutex_unlock(&paths->lock);
    return number;
}

static void number_steps(struct path_counter *counter)
{
    vec_reserve(&counter->numbers, counter->keys.count + 1);
    for (size_t first = 0; first < counter->keys.count; first += MAP_BATCH) {
        const struct pair_key *keys = counter->keys.items + first;
        size_t count = MIN(counter->keys.count - first, MAP_BATCH);
        u32 *known[MAP_BATCH];
        map_put_batch(&counter->known.map, keys, count, known);
        for (size_t i = 0; i < count; i++) {
            if (UNLIKELY(!*known[i]))
                *known[i] = number_branch(counter->paths, keys[i]);
            counter->numbers.items[first + i] = *known[i];
        }
    }
}

static ALWAYS_INLINE void queue_path(struct path_counter *counter, const u32 *numbers,
                                     unsigned length, struct path_counts counts)
{
    u32 *key =
        queues_add(&counter->queues, partition_of(numbers[0] + ((u64)numbers[length - 1] << 20)));
    key[(length - 1) | 1] = 0;
    memcpy(key, numbers, length * sizeof *key);
    memcpy(key + length + length % 2, &counts, sizeof counts);
}

static void doubt_path(struct path_counter *counter, const u32 *numbers, struct path_counts counts)
{
    _Alignas(8) u32 key[MAX_PATH_LENGTH] = {0};
    memcpy(key, numbers, counter->paths->length * sizeof *key);
    struct path_counts *sum = (void *)hashmap_put(&counter->in_doubt, key);
    *sum = (struct path_counts){sum->count + 1, sum->mispredicts + counts.mispredicts,
                                sum->judged + counts.judged};
}

static ALWAYS_INLINE void count_paths(struct path_counter *counter, unsigned length)
{
    const struct path_step *steps = counter->steps.items;
    const u32 *numbers = counter->numbers.items;
    for (size_t newest = 0, count = counter->steps.count; newest + length <= count; newest++) {
        if (steps[newest + length - 1].run < length)
            continue;
        struct path_counts counts = {1};
        for (size_t i = newest; i < newest + length; i++) {
            counts.mispredicts += steps[i].missed;
            counts.judged |= steps[i].is_judged;
        }
        if (UNLIKELY(!newest && counter->ends_in_repeat))
            doubt_path(counter, numbers, counts);
        else
            queue_path(counter, numbers + newest, length, counts);
    }
}

static void take(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct path_counter *counter = state;
    if (!stack_is_history(&sample->branches))
        return;
    list_steps(counter, worker, sample);
    number_steps(counter);
    /* The usual length gets a loop of its own, which the compiler unrolls. */
    if (counter->paths->length == DEFAULT_PATH_LENGTH)
        count_paths(counter, DEFAULT_PATH_LENGTH);
    else
        count_paths(counter, counter->paths->length);
}

static void flush(void *state)
{
    queues_flush(&((struct path_counter *)state)->queues);
}

static void merge(void *into, void *from)
{
    hashmap_merge(&((struct path_counter *)into)->in_doubt,
                  &((struct path_counter *)from)->in_doubt, NULL);
}

const struct consumer_type paths_consumer = {
    .kinds = KINDS(KIND_SAMPLE) | KINDS(KIND_FLOW),
    .needs = HAS_BRANCHES,
    .ignores_selection = true,
    .create = create,
    .take = take,
    .flush = flush,
    .merge = merge,
    .destroy = destroy,
};

static struct path path_in(const struct paths *paths, const void *slot)
{
    const u32 *numbers = slot;
    struct path path = {pair_event(paths_branch(paths, *numbers)), paths->length, numbers};
    memcpy(&path.counts, (const u8 *)slot + paths->key_size, sizeof path.counts);
    return path;
}

static void settle_doubts(struct path_counter *counter, const struct repeats *repeats)
{
    hashmap_each (slot, &counter->in_doubt) {
        struct path path = path_in(counter->paths, slot);
        struct pair_key repeated = paths_branch(counter->paths, path.numbers[0]);
        if (range_really_ran(repeats, pair_second(repeated), pair_first(repeated), true))
            queue_path(counter, path.numbers, path.length, path.counts);
    }
    hashmap_clear(&counter->in_doubt);
    queues_flush(&counter->queues);
}

void paths_visit(void *result, const struct repeats *repeats,
                 void (*visit)(void *context, const struct path *path), void *context)
{
    const struct paths *paths = ((struct path_counter *)result)->paths;
    settle_doubts(result, repeats);
    for (unsigned partition = 0; partition < PARTITIONS; partition++) {
        hashmap_each (slot, &paths->table.partitions[partition].counts) {
            struct path path = path_in(paths, slot);
            visit(context, &path);
        }
    }
}
