#include "aggregate/paths.h"

#include "aggregate/branch_numbers.h"
#include "base/partitioned.h"

struct paths {
    unsigned length, jobs;
    size_t key_size; /* the numbers, and a 0 if that makes whole words */
    struct partitioned table;

    struct branch_numbers numbers; /* a branch's includes its event */
};

/*
 * Set in the first number of a key, for executions in which no branch had a prediction. A third
 * counter for that would spread most entries over two cache lines.
 */
#define UNJUDGED (UINT32_C(1) << 31)

/* What is known of an executed branch, as fields that add up over a path. */
enum {
    FIELD_BITS = 8,
    ONE_MISS = 1,
    ONE_PREDICTION = 1 << FIELD_BITS,
    ONE_BREAK = 1 << 2 * FIELD_BITS, /* the range that it led into did not run */
};

struct path_counter {
    struct paths *paths;
    struct partition_queues queues;
    struct number_cache known;
    struct hashmap in_doubt; /* the paths whose newest range is RANGE_REPEATED */
    bool has_judged, has_unjudged;
    /* Of the stack in hand, newest first: */
    VEC(struct pair_key) keys;
    VEC(u32) steps;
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

static ALWAYS_INLINE u32 step_of(u64 flags, bool range_ran)
{
    return (flags & BRANCH_MISPREDICTED ? ONE_MISS : 0) |
           (flags & BRANCH_PREDICTION_MASK ? ONE_PREDICTION : 0) | (range_ran ? 0 : ONE_BREAK);
}

/*
 * Lists the entries from `i` on, for as long as each is executed and lies in the region of the one
 * before it, which was executed too. Nearly all do. Returns how many.
 */
__attribute__((noinline)) static u32 list_plain_steps(const struct branch_stack *stack, u32 i,
                                                      struct region region, u32 event,
                                                      struct pair_key *restrict keys,
                                                      u32 *restrict steps)
{
    const u64 size = region.end - region.start;
    u32 count = 0;
    for (u64 end = stack->entries[i - 1].from + region.bias; i < stack->count; i++, count++) {
        const struct branch *branch = &stack->entries[i];
        if (branch->from - region.start >= size || branch->to - region.start >= size ||
            !branch_was_executed(stack, i))
            break;
        struct place from = {region.module, branch->from + region.bias},
                     to = {region.module, branch->to + region.bias};
        steps[count] =
            step_of(branch_flags(stack, i),
                    judge_range(to, (struct place){region.module, end}, false) == RANGE_RAN);
        keys[count] = pair_key(event, from, to, false);
        end = from.offset;
    }
    return count;
}

static void list_steps(struct path_counter *counter, struct scan_worker *worker,
                       const struct sample *sample)
{
    /* A path, unlike a range, may go on within the context, if that says where it came from. */
    struct branch_stack stack = sample->branches;
    if (stack.context && stack.entries[stack.count].from)
        stack.count += MIN(stack.context, counter->paths->length - 1);
    vec_reserve(&counter->keys, stack.count + 1);
    vec_reserve(&counter->steps, stack.count + 1);
    struct pair_key *keys = counter->keys.items;
    u32 *steps = counter->steps.items;
    const bool goes_by_addresses = worker->recording->catalog->revision == REVISION_FIRST;
    const u32 event = sample->event;
    struct place end = {0};
    u32 count = 0;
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
        end = locate(&worker->locator, stack.entries[i].from);
        steps[count] =
            step_of(branch_flags(&stack, i), verdict == RANGE_RAN || verdict == RANGE_REPEATED);
        keys[count++] = pair_key(event, end, start, false);
        /* The range that the newest entry closes may be a repeat. */
        if (i && !goes_by_addresses) {
            u32 plain = list_plain_steps(&stack, i + 1, worker->locator.last, event, keys + count,
                                         steps + count);
            i += plain;
            count += plain;
            end = pair_first(keys[count - 1]);
        }
    }
    counter->keys.count = counter->steps.count = count;
}

/* Leaves the counts to the caller. */
static ALWAYS_INLINE struct path_counts *queue_path(struct path_counter *counter,
                                                    const u32 *numbers, unsigned length, u32 mark)
{
    u32 *key =
        queues_add(&counter->queues, partition_of(numbers[0] + ((u64)numbers[length - 1] << 20)));
    key[(length - 1) | 1] = 0;
    memcpy(key, numbers, length * sizeof *key);
    key[0] = numbers[0] | mark;
    return (void *)(key + length + length % 2);
}

static void doubt_path(struct path_counter *counter, const u32 *numbers, u32 mark, u64 mispredicts)
{
    _Alignas(8) u32 key[MAX_PATH_LENGTH] = {0};
    memcpy(key, numbers, counter->paths->length * sizeof *key);
    key[0] |= mark;
    struct path_counts *sum = (void *)hashmap_put(&counter->in_doubt, key);
    *sum = (struct path_counts){sum->count + 1, sum->mispredicts + mispredicts};
}

static ALWAYS_INLINE void count_paths(struct path_counter *counter, unsigned length)
{
    const u32 *steps = counter->steps.items, *numbers = counter->numbers.items;
    const size_t count = counter->steps.count;
    u32 older = 0; /* the sum of the path's steps but the newest */
    u32 any_marks = 0, all_marks = UNJUDGED;
    for (size_t i = 1; i < MIN(length - 1, count); i++)
        older += steps[i];
    for (size_t newest = 0; newest + length <= count; older -= steps[++newest]) {
        older += steps[newest + length - 1];
        if (older >= ONE_BREAK)
            continue;
        u32 sum = older + steps[newest], mark = bits_of(sum, FIELD_BITS, FIELD_BITS) ? 0 : UNJUDGED;
        u64 mispredicts = bits_of(sum, 0, FIELD_BITS);
        any_marks |= mark;
        all_marks &= mark;
        if (UNLIKELY(!newest && counter->ends_in_repeat))
            doubt_path(counter, numbers, mark, mispredicts);
        else
            *queue_path(counter, numbers + newest, length, mark) =
                (struct path_counts){1, mispredicts};
    }
    counter->has_unjudged |= any_marks;
    counter->has_judged |= !all_marks;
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
    struct path_counter *counter = into, *other = from;
    hashmap_merge(&counter->in_doubt, &other->in_doubt, NULL);
    counter->has_judged |= other->has_judged;
    counter->has_unjudged |= other->has_unjudged;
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

/* `numbers` gets the key without its mark. */
static struct path path_in(const struct paths *paths, const void *slot, u32 *numbers)
{
    memcpy(numbers, slot, paths->key_size);
    bool is_judged = !(numbers[0] & UNJUDGED);
    numbers[0] &= ~UNJUDGED;
    struct path path = {paths->numbers.events.items[*numbers - 1], paths->length, numbers,
                        .is_judged = is_judged};
    memcpy(&path.counts, (const u8 *)slot + paths->key_size, sizeof path.counts);
    return path;
}

static void settle_doubts(struct path_counter *counter, const struct repeats *repeats)
{
    u32 numbers[MAX_PATH_LENGTH];
    hashmap_each (slot, &counter->in_doubt) {
        struct path path = path_in(counter->paths, slot, numbers);
        struct pair_key repeated = paths_branch(counter->paths, numbers[0]);
        if (range_really_ran(repeats, pair_second(repeated), pair_first(repeated), true))
            *queue_path(counter, numbers, path.length, path.is_judged ? 0 : UNJUDGED) = path.counts;
    }
    hashmap_clear(&counter->in_doubt);
    queues_flush(&counter->queues);
}

/* A judged path takes in its unjudged executions. False for those. */
static bool join_twins(const struct hashmap *counts, struct path *path, u32 *numbers)
{
    numbers[0] |= path->is_judged ? UNJUDGED : 0;
    const struct path_counts *twin = (const void *)hashmap_get(counts, numbers);
    numbers[0] &= ~UNJUDGED;
    path->counts.count += twin ? twin->count : 0;
    return path->is_judged || !twin;
}

void paths_visit(void *result, const struct repeats *repeats,
                 void (*visit)(void *context, const struct path *path), void *context)
{
    struct path_counter *counter = result;
    const struct paths *paths = counter->paths;
    const bool may_have_twins = counter->has_judged && counter->has_unjudged;
    _Alignas(8) u32 numbers[MAX_PATH_LENGTH];
    settle_doubts(counter, repeats);
    for (unsigned partition = 0; partition < PARTITIONS; partition++) {
        const struct hashmap *counts = &paths->table.partitions[partition].counts;
        hashmap_each (slot, counts) {
            struct path path = path_in(paths, slot, numbers);
            if (!may_have_twins || join_twins(counts, &path, numbers))
                visit(context, &path);
        }
    }
}
