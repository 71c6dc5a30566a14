#include "aggregate/leaves.h"

#include "base/map.h"
#include "base/workers.h"

enum {
    LEAVES_WORTH_A_THREAD = 4096
};

static unsigned jobs_for(size_t count, unsigned jobs)
{
    return (unsigned)MIN(jobs, count / LEAVES_WORTH_A_THREAD + 1);
}

static void seal_partition(void *leaves, UNUSED unsigned worker, size_t partition)
{
    partitioned_seal(leaves, (unsigned)partition);
}

void leaves_seal(struct partitioned *leaves, unsigned jobs)
{
    run_parallel(jobs_for(partitioned_count(leaves), jobs), PARTITIONS, seal_partition, leaves);
}

void leaves_visit(const struct partitioned *leaves, leaf_visitor *visit, void *context)
{
    for (unsigned partition = 0; partition < PARTITIONS; partition++)
        sealed_each (entry, leaves, partition)
            visit(context, (const struct leaf *)entry);
}

struct frames_key {
    u64 event_and_traits;
    struct function function;
    const struct inlined_call *call;
};

struct frames_visit {
    const struct partitioned *leaves;
    const struct leaf_choice *choice;
    leaf_visitor *visit;
    void *context;
    MAP(struct frames_key, struct leaf) sums[PARTITIONS];
};

static void sum_partition(void *context, UNUSED unsigned worker, size_t partition,
                          UNUSED size_t slot)
{
    struct frames_visit *run = context;
    const struct leaf_choice *choice = run->choice;
    /* A copy, because the maps share cache lines. */
    __auto_type sums = run->sums[partition];
    sealed_each (entry, run->leaves, (unsigned)partition) {
        const struct leaf *leaf = (const void *)entry;
        if (!choice->traits[leaf->traits])
            continue;
        struct location location = resolve(choice->symbols, leaf_place(leaf), choice->details);
        struct leaf *sum = map_put(&sums, {(u64)leaf->event << 16 | leaf->traits,
                                           real_function(&location), location.call});
        if (sum->amount.samples)
            amount_add(&sum->amount, leaf->amount);
        else
            *sum = *leaf;
    }
    run->sums[partition] = sums;
}

static bool visit_sums(void *context, size_t partition, UNUSED size_t slot)
{
    struct frames_visit *run = context;
    map_each (sum, &run->sums[partition])
        run->visit(run->context, &sum->value);
    map_free(&run->sums[partition]);
    return true;
}

void leaves_visit_by_frames(const struct partitioned *leaves, const struct leaf_choice *choice,
                            leaf_visitor *visit, void *context)
{
    struct frames_visit run = {leaves, choice, visit, context};
    run_pipeline(jobs_for(partitioned_count(leaves), choice->jobs), PARTITIONS,
                 &(struct pipeline){sum_partition, visit_sums, &run});
}
