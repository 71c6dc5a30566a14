#include "aggregate/paths.h"

#include "aggregate/branch_numbers.h"
#include "base/partitioned.h"

struct paths {
    unsigned length, jobs;
    size_t key_size; /* the numbers, and a 0 if that makes whole words */
    struct partitioned table;

    struct branch_numbers numbers; /* a branch's includes its event */
};

/* An executed branch of the stack in hand. */
struct path_step {
    u32 run; /* how many steps, up to this one, followed each other without a break */
    bool missed, is_judged;
};

struct path_counter {
    struct paths *paths;
    struct partition_queues queues;
    struct number_cache known;
    struct hashmap in_doubt; /* the paths whose newest range is RANGE_REPEATED */
    /* Of the stack in hand, newest first: */
    VEC(struct pair_key) keys;
    VEC(struct path_step) steps;
    VEC(u32) numbers;
    bool ends_in_repeat;
};

struct paths *paths_new(unsigned length, unsigned jobs)
{
    struct paths *paths = NEW(struct paths);
    paths->length = length;
    paths->jobs = jobs;
    paths->key_size = (length + length % 2) * sizeof(u32);
    partitioned_init(&paths->table, paths->key_size, paths->key_size + sizeof(struct path_counts));
    branch_numbers_init(&paths->numbers);
    return paths;
}

void paths_free(struct paths *paths)
{
    partitioned_free(&paths->table);
    branch_numbers_free(&paths->numbers);
    free(paths);
}

struct pair_key paths_branch(const struct paths *paths, u32 number)
{
    return paths->numbers.branches.items[number - 1];
}

static void *create(void *context)
{
    struct path_counter *counter = NEW(struct path_counter);
    counter->paths = context;
    queues_init(&counter->queues, &counter->paths->table);
    number_cache_init(&counter->known, &counter->paths->numbers,
                      CACHES_BYTES / counter->paths->jobs);
    hashmap_init(&counter->in_doubt, (unsigned)counter->paths->key_size / 8,
                 sizeof(struct path_counts) / 8);
    return counter;
}

static void destroy(void *state)
{
    struct path_counter *counter = state;
    queues_free(&counter->queues);
    number_cache_free(&counter->known);
    hashmap_free(&counter->in_doubt);
    vec_free(&counter->keys);
    vec_free(&counter->steps);
    vec_free(&counter->numbers);
    free(counter);
}

static void list_steps(struct path_counter *counter, struct scan_worker *worker,
                       const struct sample *sample)
{
    /* A path, unlike a range, may go on within the context. */
    struct branch_stack stack = sample->branches;
    stack.count += MIN(stack.context, counter->paths->length - 1);
    vec_reserve(&counter->keys, stack.count + 1);
    vec_reserve(&counter->steps, stack.count + 1);
    struct pair_key *keys = counter->keys.items;
    struct path_step *steps = counter->steps.items;
    const bool goes_by_addresses = worker->recording->catalog->revision == REVISION_FIRST;
    const u32 event = sample->event;
    struct place end = {0};
    u32 run = 0, count = 0;
    counter->ends_in_repeat = false;
    locator_enter(&worker->locator, sample);
    for (u32 i = 0, closer; i < stack.count; i++) {
        if (!branch_was_executed(&stack, i))
            continue;
        struct place start = locate(&worker->locator, stack.entries[i].to);
        enum range_verdict verdict = RANGE_BACKWARD;
        if (LIKELY(range_closer(&stack, i, &closer))) {
            verdict = judge_range(start, end, closes_repeat(&stack, closer));
            if (UNLIKELY(goes_by_addresses))
                verdict =
                    stack.entries[i].to <= stack.entries[closer].from ? RANGE_RAN : RANGE_BACKWARD;
        }
        if (UNLIKELY(verdict == RANGE_REPEATED))
            counter->ends_in_repeat = true;
        run = verdict == RANGE_RAN || verdict == RANGE_REPEATED ? run + 1 : 1;
        end = locate(&worker->locator, stack.entries[i].from);
        u64 flags = branch_flags(&stack, i);
        steps[count] =
            (struct path_step){run, flags & BRANCH_MISPREDICTED, flags & BRANCH_PREDICTION_MASK};
        keys[count++] = pair_key(event, end, start, false);
    }
    counter->keys.count = counter->steps.count = count;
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
    vec_reserve(&counter->numbers, counter->keys.count + 1);
    number_branches(&counter->known, counter->keys.items, counter->keys.count,
                    counter->numbers.items);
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
    struct path path = {paths->numbers.events.items[*numbers - 1], paths->length, numbers};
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
