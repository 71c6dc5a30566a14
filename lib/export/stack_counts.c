#include "export/stack_counts.h"

#include "symbols/frames.h"

/* A stack is pooled as these words, and then two for each frame. */
enum {
    EVENT_WORD,
    COMM_WORD,
    FRAME_WORDS
};

enum {
    SAMPLES,
    PERIOD,
    COUNTERS
};

struct stack_counter {
    struct stack_walker *walker;
    VEC(u64) words;
    struct pool stacks;
    struct hashmap counts;    /* by pooled stack */
    struct hashmap functions; /* by place: whether it was looked up, and the result */
    u64 placeless;
};

struct stack_counts *stack_counts_new(struct export_run *run, bool by_function)
{
    struct stack_counts *counts = NEW(struct stack_counts);
    *counts = (struct stack_counts){run, by_function, xcalloc(run->jobs, sizeof *counts->counters)};
    return counts;
}

static struct stack_counter *counter_new(struct symbols *symbols)
{
    struct stack_counter *counter = NEW(struct stack_counter);
    counter->walker = stack_walker_new(symbols);
    hashmap_init(&counter->counts, 1, COUNTERS);
    hashmap_init(&counter->functions, 2, 2);
    return counter;
}

void stack_counts_free(void *state)
{
    struct stack_counts *counts = state;
    for (unsigned worker = 0; worker < counts->run->jobs; worker++) {
        struct stack_counter *counter = counts->counters[worker];
        if (!counter)
            continue;
        stack_walker_free(counter->walker);
        vec_free(&counter->words);
        pool_free(&counter->stacks);
        hashmap_free(&counter->counts);
        hashmap_free(&counter->functions);
        free(counter);
    }
    vec_free(&counts->stacks);
    free(counts->counters);
    free(counts->samples);
    free(counts);
}

static void push_frame(const struct stack_counts *counts, struct stack_counter *counter,
                       struct place place)
{
    if (counts->by_function) {
        u64 *known = hashmap_put(&counter->functions, (u64[]){place.module, place.offset});
        if (!known[0]) {
            const struct symbol *function = symbols_function(counts->run->symbols, place);
            known[0] = true;
            known[1] = function ? place.offset : NO_FUNCTION;
            /* A symbol may start inside another that has the last word there. */
            if (function &&
                symbols_function(counts->run->symbols,
                                 (struct place){place.module, function->start}) == function)
                known[1] = function->start;
        }
        place.offset = known[1];
    }
    vec_push(&counter->words, place.module);
    vec_push(&counter->words, place.offset);
}

static void take(void *context, struct scan_worker *worker, const struct sample *sample)
{
    struct stack_counts *counts = context;
    struct stack_counter **slot = &counts->counters[worker->number];
    struct stack_counter *counter = *slot ? *slot : (*slot = counter_new(counts->run->symbols));
    struct frames frames = {0};
    if ((sample->has & (HAS_IP | HAS_PLACE)) || sample_has_stack(sample))
        frames = walk_stack(counter->walker, worker, sample);
    if (!frames.count) {
        counter->placeless++;
        return;
    }
    counter->words.count = 0;
    vec_push(&counter->words, sample->event);
    vec_push(&counter->words, (uintptr_t)tasks_name_of(&worker->recording->tasks, sample));
    for (size_t i = 0; i < frames.count; i++)
        push_frame(counts, counter, frame_call_site(&frames.items[i]));
    struct span bytes = {(const u8 *)counter->words.items, counter->words.count * sizeof(u64)};
    u64 *sums =
        hashmap_put(&counter->counts, &(u64){(uintptr_t)pool_intern(&counter->stacks, bytes)});
    sums[SAMPLES]++;
    sums[PERIOD] += sample_weight(sample);
}

void stack_counts_add(void *state, struct scan scan)
{
    scan.kinds = KINDS(KIND_SAMPLE);
    scan_samples(&scan, take, NULL, state);
}

static int compare_stacks(const void *first, const void *second)
{
    const struct counted_stack *a = first, *b = second;
    if (a->event != b->event)
        return COMPARE(a->event, b->event);
    if (a->comm != b->comm)
        return !a->comm ? -1 : !b->comm ? 1 : strcmp(a->comm, b->comm);
    for (size_t i = 0; i < 2 * MIN(a->depth, b->depth); i++)
        if (a->frames[i] != b->frames[i])
            return COMPARE(a->frames[i], b->frames[i]);
    return COMPARE(a->depth, b->depth);
}

static void list_stacks(struct stack_counts *counts, struct stack_counter *counter)
{
    hashmap_each (slot, &counter->counts) {
        const u64 *words = (const u64 *)(uintptr_t)slot[0];
        size_t depth = (pooled_size((const char *)words) / sizeof(u64) - FRAME_WORDS) / 2;
        struct counted_stack stack = {(u32)words[EVENT_WORD],
                                      (const char *)words[COMM_WORD],
                                      depth,
                                      words + FRAME_WORDS,
                                      slot[1 + SAMPLES],
                                      slot[1 + PERIOD]};
        vec_push(&counts->stacks, stack);
        counts->samples[stack.event] += stack.samples;
    }
    hashmap_free(&counter->counts);
}

static void merge_equal_stacks(struct stack_counts *counts)
{
    struct counted_stack *stacks = counts->stacks.items;
    size_t kept = 0;
    vec_each (stack, &counts->stacks) {
        if (kept && !compare_stacks(&stacks[kept - 1], stack)) {
            stacks[kept - 1].samples += stack->samples;
            stacks[kept - 1].period += stack->period;
        } else {
            stacks[kept++] = *stack;
        }
    }
    counts->stacks.count = kept;
}

bool stack_counts_seal(struct stack_counts *counts, struct error *error)
{
    u64 placeless = 0;
    counts->samples = xcalloc(counts->run->catalog->events.count, sizeof *counts->samples);
    for (unsigned worker = 0; worker < counts->run->jobs; worker++) {
        if (counts->counters[worker]) {
            list_stacks(counts, counts->counters[worker]);
            placeless += counts->counters[worker]->placeless;
        }
    }
    vec_sort(&counts->stacks, compare_stacks);
    merge_equal_stacks(counts);
    export_remark_count(counts->run, "samples left out for having no instruction address",
                        placeless);
    return counts->stacks.count || export_lacks(counts->run, "samples with an instruction address",
                                                "perf record -g -- COMMAND", error);
}

void remark_on_stacks(struct export_run *run, u64 samples, u64 stacks)
{
    AUTO_BUFFER text = {0};
    put_text(&text, "exported ");
    put_quantity(&text, samples, "sample", "samples");
    put_text(&text, " in ");
    put_quantity(&text, stacks, "stack", "stacks");
    export_remark(run, &text);
}
