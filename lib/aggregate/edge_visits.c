/* The edge count's steps, summed in the ways that its readers want. */
#include "aggregate/edges.h"

#include "aggregate/step_keys.h"
#include "base/workers.h"

void edges_visit_steps(const struct edges *edges, step_visitor *visit, void *context)
{
    for (unsigned partition = 0; partition < PARTITIONS; partition++)
        step_table_visit(edges_table(edges), partition, visit, context);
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
    KEY_WORDS = sizeof(struct pair_key) / 8
};

struct summing {
    const struct edges *edges;
    const struct step_summer *summer;
    void *context;
    struct key_list lists[2 * PARTITIONS]; /* by the pipeline's slot */
};

struct partition_sum {
    const struct step_summer *summer;
    void *context;
    struct key_list list; /* a copy, because the originals share cache lines */
};

static ALWAYS_INLINE size_t entry_words(const struct step_summer *summer)
{
    return KEY_WORDS + summer->sum_size / 8;
}

static ALWAYS_INLINE void add_to_sum(struct partition_sum *own, const struct step_summer *summer,
                                     const struct step *step, const struct step_counts *counts)
{
    struct pair_key key;
    if (summer->choose_key(own->context, step, &key))
        summer->add(
            key_list_put(&own->list, (const hash_word *)&key, KEY_WORDS, entry_words(summer)), step,
            counts);
}

static struct pair_key key_at(const u64 *words)
{
    return (struct pair_key){words[0], words[1], words[2]};
}

static ALWAYS_INLINE void sum_partition(struct summing *summing, unsigned partition, size_t slot,
                                        step_visitor *add)
{
    const struct step_table *table = edges_table(summing->edges);
    const struct step_summer *summer = summing->summer;
    struct partition_sum own = {summer, summing->context, summing->lists[slot]};
    key_list_start(&own.list, step_table_count(table, partition), entry_words(summer));
    visit_steps_inline(table, partition, add, &own);
    for (size_t i = 0; summer->complete && i < own.list.count; i++) {
        u64 *entry = own.list.words.items + i * entry_words(summer);
        summer->complete(summing->context, key_at(entry), entry + KEY_WORDS);
    }
    summing->lists[slot] = own.list;
}

static void add_to_any_sum(void *context, const struct step *step, const struct step_counts *counts)
{
    struct partition_sum *own = context;
    add_to_sum(own, own->summer, step, counts);
}

static void sum_anything(void *summing, UNUSED unsigned worker, size_t partition, size_t slot)
{
    sum_partition(summing, (unsigned)partition, slot, add_to_any_sum);
}

static ALWAYS_INLINE bool take_sums(const struct summing *summing, const struct step_summer *summer,
                                    size_t slot)
{
    const struct key_list *list = &summing->lists[slot];
    for (size_t i = 0; i < list->count; i++) {
        const u64 *entry = list->words.items + i * entry_words(summer);
        summer->take(summing->context, key_at(entry), entry + KEY_WORDS);
    }
    return true;
}

static bool take_any_sums(void *context, UNUSED size_t partition, size_t slot)
{
    const struct summing *summing = context;
    return take_sums(summing, summing->summer, slot);
}

static void run_sums(const struct edges *edges, const struct step_summer *summer, void *context,
                     struct pipeline pipeline)
{
    struct summing summing = {edges, summer, context};
    pipeline.context = &summing;
    run_pipeline(edges_jobs(edges), PARTITIONS, &pipeline);
    for (size_t i = 0; i < ARRAY_SIZE(summing.lists); i++)
        key_list_free(&summing.lists[i]);
}

void edges_sum(const struct edges *edges, const struct step_summer *summer, void *context)
{
    run_sums(edges, summer, context, (struct pipeline){sum_anything, take_any_sums});
}

struct branch_sum {
    u32 flags; /* of any of its steps */
    enum branch_type type;
    u64 count, mispredicts;
};

/* Only where cycles were counted: they make an entry two thirds larger, and crowd the cache. */
struct timed_branch_sum {
    struct branch_sum sum;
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
}

static void add_to_timed_branch(void *sum, const struct step *step,
                                const struct step_counts *counts)
{
    struct timed_branch_sum *branch = sum;
    add_to_branch(&branch->sum, step, counts);
    struct cycles *cycles = step->flags & STEP_MISSED ? &branch->after_miss : &branch->after_hit;
    cycles->total += counts->cycles;
    cycles->timed += counts->timed;
}

static void take_timed_branch(void *context, struct pair_key key, const void *sum)
{
    const struct branch_visit *inner = context;
    const struct timed_branch_sum *timed = sum;
    const struct branch_sum *branch = &timed->sum;
    inner->visit(inner->context,
                 &(struct branch_count){pair_event(key), pair_first(key), pair_second(key),
                                        pair_is_marked(key), branch->flags & STEP_HAS_PREDICTION,
                                        branch->flags & STEP_ON_CALL_STACK, branch->type,
                                        branch->count, branch->mispredicts, timed->after_hit,
                                        timed->after_miss});
}

static void take_branch(void *context, struct pair_key key, const void *sum)
{
    take_timed_branch(context, key, &(struct timed_branch_sum){*(const struct branch_sum *)sum});
}

static const struct step_summer branch_summer = {sizeof(struct branch_sum), key_of_branch,
                                                 add_to_branch, NULL, take_branch};
static const struct step_summer timed_branch_summer = {
    sizeof(struct timed_branch_sum), key_of_branch, add_to_timed_branch, NULL, take_timed_branch};

/* Most reports sum branches, so these get loops of their own, with no calls. */
static void add_to_branch_sum(void *own, const struct step *step, const struct step_counts *counts)
{
    add_to_sum(own, &branch_summer, step, counts);
}

static void add_to_timed_branch_sum(void *own, const struct step *step,
                                    const struct step_counts *counts)
{
    add_to_sum(own, &timed_branch_summer, step, counts);
}

__attribute__((flatten)) static void sum_branches(void *context, UNUSED unsigned worker,
                                                  size_t partition, size_t slot)
{
    struct summing *summing = context;
    if (summing->summer == &branch_summer)
        sum_partition(summing, (unsigned)partition, slot, add_to_branch_sum);
    else
        sum_partition(summing, (unsigned)partition, slot, add_to_timed_branch_sum);
}

__attribute__((flatten)) static bool take_branches(void *context, UNUSED size_t partition,
                                                   size_t slot)
{
    const struct summing *summing = context;
    return summing->summer == &branch_summer ? take_sums(summing, &branch_summer, slot)
                                             : take_sums(summing, &timed_branch_summer, slot);
}

void edges_visit_branches(const struct edges *edges,
                          void (*visit)(void *context, const struct branch_count *branch),
                          void *context)
{
    run_sums(edges, edges_table(edges)->is_timed ? &timed_branch_summer : &branch_summer,
             &(struct branch_visit){visit, context},
             (struct pipeline){sum_branches, take_branches});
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
