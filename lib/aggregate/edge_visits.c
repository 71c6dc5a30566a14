/* The edge count's steps, summed in the ways that its readers want. */
#include "aggregate/edges.h"

#include "base/workers.h"

void edges_visit_steps(const struct edges *edges, step_visitor *visit, void *context)
{
    for (unsigned partition = 0; partition < PARTITIONS; partition++)
        step_table_visit(edges_table(edges), partition, visit, context);
}

struct parallel_visit {
    const struct step_table *table;
    step_visitor *visit;
    void *context;
};

static void visit_partition(void *context, UNUSED unsigned worker, size_t partition)
{
    const struct parallel_visit *inner = context;
    step_table_visit(inner->table, (unsigned)partition, inner->visit, inner->context);
}

void edges_visit_steps_in_parallel(const struct edges *edges, step_visitor *visit, void *context)
{
    run_parallel(edges_jobs(edges), PARTITIONS, visit_partition,
                 &(struct parallel_visit){edges_table(edges), visit, context});
}

struct part_visit {
    edge_visitor *visit;
    void *context;
};

static void visit_parts(void *context, const struct step *step, const struct step_counts *counts)
{
    const struct part_visit *inner = context;
    if (!(step->flags & STEP_HAS_NO_BRANCH))
        inner->visit(inner->context, step->event,
                     &(struct edge){false, step->from, step->to, counts->count,
                                    step_branch_flags(step->flags), counts->mispredicts});
    if (step->flags & STEP_HAS_RANGE)
        inner->visit(inner->context, step->event,
                     &(struct edge){true, step->to, step->end, counts->count,
                                    .entered_from = step->from,
                                    .spans_kernel = step->flags & STEP_SPANS_KERNEL,
                                    .enters_kernel = step->flags & STEP_ENTERS_KERNEL,
                                    .is_repeat = step->flags & STEP_IS_REPEAT,
                                    .cycles = counts->cycles, .timed = counts->timed});
}

void edges_visit_parts(const struct edges *edges, edge_visitor *visit, void *context)
{
    edges_visit_steps(edges, visit_parts, &(struct part_visit){visit, context});
}

enum {
    KEY_WORDS = sizeof(struct pair_key) / 8,
    INDEX_WORDS = KEY_WORDS + 1
};

struct summing {
    const struct edges *edges;
    const struct step_summer *summer;
    void *context;
    struct hashmap *indexes; /* by worker: where in the list each key's sum is */
    struct sum_list {
        VEC(u64) words;      /* each key, and then its sum */
    } lists[2 * PARTITIONS]; /* by the pipeline's slot */
};

/* Copies, because the originals share cache lines with those of other workers. */
struct partition_sum {
    const struct summing *summing;
    struct hashmap index;
    struct sum_list list;
};

static size_t entry_words(const struct summing *summing)
{
    return KEY_WORDS + summing->summer->sum_size / 8;
}

static void add_to_sum(void *context, const struct step *step, const struct step_counts *counts)
{
    struct partition_sum *own = context;
    const struct summing *summing = own->summing;
    struct pair_key key;
    if (!summing->summer->choose_key(summing->context, step, &key))
        return;
    const hash_word *words = (const hash_word *)&key;
    hashmap_reserve(&own->index, 1);
    hash_word *sum =
        hashmap_put_at(&own->index, hashmap_home(&own->index, words, KEY_WORDS, INDEX_WORDS), words,
                       KEY_WORDS, INDEX_WORDS);
    /* Every step writes the next entry's key, and a new one keeps it, which saves a jump. */
    size_t end = own->list.words.count;
    memcpy(own->list.words.items + end, &key, sizeof key);
    bool is_new = !*sum;
    *sum += (end + KEY_WORDS) * is_new;
    own->list.words.count += entry_words(summing) * is_new;
    summing->summer->add(own->list.words.items + *sum, step, counts);
}

static struct pair_key key_at(const u64 *words)
{
    return (struct pair_key){words[0], words[1], words[2]};
}

static void sum_partition(void *context, unsigned worker, size_t partition, size_t slot)
{
    struct summing *summing = context;
    const struct step_table *table = edges_table(summing->edges);
    struct partition_sum own = {summing, summing->indexes[worker], summing->lists[slot]};
    size_t most = (step_table_count(table, (unsigned)partition) + 1) * entry_words(summing);
    vec_reserve(&own.list.words, most);
    memset(own.list.words.items, 0, most * sizeof(u64));
    step_table_visit(table, (unsigned)partition, add_to_sum, &own);

    u64 *words = own.list.words.items;
    for (size_t at = 0; summing->summer->complete && at < own.list.words.count;
         at += entry_words(summing))
        summing->summer->complete(summing->context, key_at(words + at), words + at + KEY_WORDS);
    hashmap_clear(&own.index);
    summing->indexes[worker] = own.index;
    summing->lists[slot] = own.list;
}

static bool take_sums(void *context, UNUSED size_t partition, size_t slot)
{
    struct summing *summing = context;
    struct sum_list *list = &summing->lists[slot];
    for (size_t at = 0; at < list->words.count; at += entry_words(summing))
        summing->summer->take(summing->context, key_at(list->words.items + at),
                              list->words.items + at + KEY_WORDS);
    list->words.count = 0;
    return true;
}

void edges_sum(const struct edges *edges, const struct step_summer *summer, void *context)
{
    struct hashmap indexes[PARTITIONS];
    for (unsigned i = 0; i < PARTITIONS; i++)
        hashmap_init(&indexes[i], KEY_WORDS, 1);
    struct summing summing = {edges, summer, context, indexes};
    run_pipeline(edges_jobs(edges), PARTITIONS,
                 &(struct pipeline){sum_partition, take_sums, &summing});
    for (unsigned i = 0; i < PARTITIONS; i++)
        hashmap_free(&indexes[i]);
    for (size_t i = 0; i < ARRAY_SIZE(summing.lists); i++)
        vec_free(&summing.lists[i].words);
}

struct branch_sum {
    u32 flags; /* of any of its steps */
    enum branch_type type;
    u64 count, mispredicts;
    struct cycles after_hit, after_miss;
};

struct branch_visit {
    void (*visit)(void *context, const struct branch_count *branch);
    void *context;
};

static bool key_of_branch(UNUSED const void *context, const struct step *step, struct pair_key *key)
{
    *key = pair_key(step->event, step->from, step->to, !(step->flags & STEP_NOT_TAKEN));
    return !(step->flags & STEP_HAS_NO_BRANCH);
}

static void add_to_branch(void *sum, const struct step *step, const struct step_counts *counts)
{
    struct branch_sum *branch = sum;
    branch->flags |= step->flags;
    branch->type = lower_type(branch->type, branch_type(step_branch_flags(step->flags)));
    branch->count += counts->count;
    branch->mispredicts += counts->mispredicts;
    struct cycles *cycles = step->flags & STEP_MISSED ? &branch->after_miss : &branch->after_hit;
    cycles->total += counts->cycles;
    cycles->timed += counts->timed;
}

static void take_branch(void *context, struct pair_key key, const void *sum)
{
    const struct branch_visit *inner = context;
    const struct branch_sum *branch = sum;
    inner->visit(inner->context,
                 &(struct branch_count){pair_event(key), pair_first(key), pair_second(key),
                                        pair_is_marked(key), branch->flags & STEP_HAS_PREDICTION,
                                        branch->flags & STEP_ON_CALL_STACK, branch->type,
                                        branch->count, branch->mispredicts, branch->after_hit,
                                        branch->after_miss});
}

void edges_visit_branches(const struct edges *edges,
                          void (*visit)(void *context, const struct branch_count *branch),
                          void *context)
{
    static const struct step_summer summer = {sizeof(struct branch_sum), key_of_branch,
                                              add_to_branch, NULL, take_branch};
    edges_sum(edges, &summer, &(struct branch_visit){visit, context});
}

struct range_sum {
    u64 count;
    struct cycles cycles;
};

struct range_visit {
    const struct repeats *repeats;
    void (*visit)(void *context, const struct range_count *range);
    void *context;
    u64 left_out;
};

/* Those that really ran are marked. */
static bool key_of_range(const void *context, const struct step *step, struct pair_key *key)
{
    const struct range_visit *inner = context;
    if (!(step->flags & STEP_HAS_RANGE) || (step->flags & STEP_SPANS_KERNEL))
        return false;
    *key = pair_key(
        step->event, step->to, step->end,
        range_really_ran(inner->repeats, step->to, step->end, step->flags & STEP_IS_REPEAT));
    return true;
}

static void add_to_range(void *sum, UNUSED const struct step *step,
                         const struct step_counts *counts)
{
    struct range_sum *range = sum;
    range->count += counts->count;
    range->cycles.total += counts->cycles;
    range->cycles.timed += counts->timed;
}

static void take_range(void *context, struct pair_key key, const void *sum)
{
    struct range_visit *inner = context;
    const struct range_sum *range = sum;
    if (pair_is_marked(key))
        inner->visit(inner->context,
                     &(struct range_count){pair_event(key), pair_first(key), pair_second(key),
                                           range->count, range->cycles});
    else
        inner->left_out += range->count;
}

u64 edges_visit_ranges(const struct edges *edges, const struct repeats *repeats,
                       void (*visit)(void *context, const struct range_count *range), void *context)
{
    static const struct step_summer summer = {sizeof(struct range_sum), key_of_range, add_to_range,
                                              NULL, take_range};
    struct range_visit inner = {repeats, visit, context};
    edges_sum(edges, &summer, &inner);
    return inner.left_out;
}
