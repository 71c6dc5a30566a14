/* The edge count's steps, summed in the ways that its readers want. */
#include "aggregate/edges.h"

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

static void add_cycles(struct cycles *cycles, const struct step_counts *counts)
{
    cycles->total += counts->cycles;
    cycles->timed += counts->timed;
}

/* Of one partition at a time, which is small enough to stay in a core's cache. */
struct branch_sums {
    MAP(struct pair_key, size_t) numbers; /* from 1 */
    VEC(struct branch_count) list;
};

static void sum_branch(void *context, const struct step *step, const struct step_counts *counts)
{
    struct branch_sums *sums = context;
    if (step->flags & STEP_HAS_NO_BRANCH)
        return;
    bool is_taken = !(step->flags & STEP_NOT_TAKEN);
    size_t *number = map_put(&sums->numbers, pair_key(step->event, step->from, step->to, is_taken));
    if (!*number) {
        vec_push(&sums->list, (struct branch_count){step->event, step->from, step->to, is_taken});
        *number = sums->list.count;
    }
    struct branch_count *branch = &sums->list.items[*number - 1];
    branch->has_prediction |= !!(step->flags & STEP_HAS_PREDICTION);
    branch->is_on_call_stack |= !!(step->flags & STEP_ON_CALL_STACK);
    branch->type = lower_type(branch->type, branch_type(step_branch_flags(step->flags)));
    branch->count += counts->count;
    branch->mispredicts += counts->mispredicts;
    add_cycles(step->flags & STEP_MISSED ? &branch->after_miss : &branch->after_hit, counts);
}

void edges_visit_branches(const struct edges *edges,
                          void (*visit)(void *context, const struct branch_count *branch),
                          void *context)
{
    struct branch_sums sums = {0};
    for (unsigned partition = 0; partition < PARTITIONS; partition++) {
        step_table_visit(edges_table(edges), partition, sum_branch, &sums);
        vec_each (branch, &sums.list)
            visit(context, branch);
        map_clear(&sums.numbers);
        sums.list.count = 0;
    }
    map_free(&sums.numbers);
    vec_free(&sums.list);
}

struct range_sums {
    const struct repeats *repeats;
    MAP(struct pair_key, struct step_counts) ranges;
    u64 left_out;
};

static void sum_range(void *context, const struct step *step, const struct step_counts *counts)
{
    struct range_sums *sums = context;
    if (!(step->flags & STEP_HAS_RANGE) || (step->flags & STEP_SPANS_KERNEL))
        return;
    if (!range_really_ran(sums->repeats, step->to, step->end, step->flags & STEP_IS_REPEAT)) {
        sums->left_out += counts->count;
        return;
    }
    struct step_counts *sum =
        map_put(&sums->ranges, pair_key(step->event, step->to, step->end, false));
    sum->count += counts->count;
    sum->cycles += counts->cycles;
    sum->timed += counts->timed;
}

u64 edges_visit_ranges(const struct edges *edges, const struct repeats *repeats,
                       void (*visit)(void *context, const struct range_count *range), void *context)
{
    struct range_sums sums = {repeats};
    for (unsigned partition = 0; partition < PARTITIONS; partition++) {
        step_table_visit(edges_table(edges), partition, sum_range, &sums);
        map_each (range, &sums.ranges)
            visit(context, &(struct range_count){pair_event(range->key),
                                                 pair_first(range->key),
                                                 pair_second(range->key),
                                                 range->value.count,
                                                 {range->value.cycles, range->value.timed}});
        map_clear(&sums.ranges);
    }
    map_free(&sums.ranges);
    return sums.left_out;
}
