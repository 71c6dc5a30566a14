#include "views/branch_arcs.h"

#include "aggregate/code_weights.h"
#include "aggregate/step_keys.h"
#include "base/workers.h"

enum {
    MOST_JOBS = 16 /* each has a table of functions */
};

struct gatherer {
    bool by_mispredicts;
    struct code_weigher weigher;
    u64 *totals; /* by event */
    struct arc_block block;
    u32 flags; /* of any step */
    bool has_call_stacks;
};

struct gathering {
    const struct step_table *steps;
    struct table *table;
    struct symbols *symbols;
    size_t subject;
    struct code_weights *weights;
    struct gatherer gatherers[MOST_JOBS]; /* by worker */
};

static ALWAYS_INLINE void set_end(struct arc *arc, size_t end, struct recent_code *code, u64 offset)
{
    arc->ends[end] = code->number;
    arc->offsets[end] = offset - code->start;
    add_code_weight(code, offset, arc->weight);
}

static ALWAYS_INLINE void add_arc(void *context, const struct step *step,
                                  const struct step_counts *counts)
{
    struct gatherer *gatherer = context;
    u64 weight = gatherer->by_mispredicts ? counts->mispredicts : counts->count;
    if (step->flags & STEP_HAS_NO_BRANCH)
        return;
    gatherer->flags |= step->flags;
    if (!weight)
        return;
    gatherer->has_call_stacks |= !!(step->flags & STEP_ON_CALL_STACK);
    gatherer->totals[step->event] = add_saturating(gatherer->totals[step->event], weight);
    struct arc *arc = &gatherer->block.items[gatherer->block.count++];
    *arc = (struct arc){.event = step->event, !(step->flags & STEP_NOT_TAKEN), weight};
    struct recent_code *code = find_recent_code(gatherer->weigher, step->event, step->from);
    set_end(arc, 0, code, step->from.offset);
    if (!place_was_recorded(step->to))
        return;
    if (!recent_code_holds(code, step->event, step->to))
        code = find_recent_code(gatherer->weigher, step->event, step->to);
    set_end(arc, 1, code, step->to.offset);
}

static void gather_partition(void *context, unsigned worker, size_t partition)
{
    struct gathering *gathering = context;
    struct arc_block *block = &gathering->table->arcs->blocks.items[partition];
    /* A copy, because the gatherers share cache lines. */
    struct gatherer gatherer = gathering->gatherers[worker];
    gatherer.weigher = code_weigher_of(gathering->weights, worker);
    gatherer.block = *block;
    visit_steps_inline(gathering->steps, (unsigned)partition, add_arc, &gatherer);
    *block = gatherer.block;
    gathering->gatherers[worker] = gatherer;
}

/* With a block for each partition, which has room for all its steps. */
static struct arcs *arcs_for(const struct step_table *steps)
{
    size_t room = 0;
    for (unsigned partition = 0; partition < PARTITIONS; partition++)
        room += step_table_count(steps, partition);
    struct arcs *arcs = arcs_new(room);
    struct arc *next = arcs->store;
    for (unsigned partition = 0; partition < PARTITIONS; partition++) {
        vec_push(&arcs->blocks, (struct arc_block){next});
        next += step_table_count(steps, partition);
    }
    return arcs;
}

static void add_code_row(void *context, const struct weighed_code *code)
{
    const struct gathering *gathering = context;
    struct table *table = gathering->table;
    size_t row = add_source_row(table, gathering->subject, gathering->symbols, code->event,
                                code->place, code->name);
    table_set(table, row, table->weight, code->weight);
    table_set(table, row, table->arcs->number_column, code->number);
}

static void take_totals(struct table *table, u64 *totals)
{
    for (size_t i = 0; i < table->events.count; i++) {
        struct table_event *event = &table->events.items[i];
        event->observations = event->weight = add_saturating(event->weight, totals[i]);
    }
    free(totals);
}

bool add_branch_arcs(const struct view_run *run, struct table *table,
                     const struct branch_layout *layout)
{
    const unsigned jobs = MIN(edges_jobs(run->shared->edges), MOST_JOBS);
    struct gathering gathering = {edges_table(run->shared->edges), table, run->symbols,
                                  layout->subject, code_weights_new(run->symbols, jobs)};
    add_branch_columns(table);
    table->arcs = arcs_for(gathering.steps);
    table->arcs->number_column =
        table_add_column(table, (struct column_spec){"number", NULL, COLUMN_ID, COLUMN_NO_DATA});
    for (unsigned i = 0; i < jobs; i++)
        gathering.gatherers[i] =
            (struct gatherer){table->weight == layout->mispredicts,
                              .totals = xcalloc(table->events.count, sizeof(u64))};
    run_parallel(jobs, PARTITIONS, gather_partition, &gathering);

    bool has_predictions = false, has_call_stacks = false;
    for (unsigned i = 0; i < jobs; i++) {
        has_predictions |= !!(gathering.gatherers[i].flags & STEP_HAS_PREDICTION);
        has_call_stacks |= gathering.gatherers[i].has_call_stacks;
        take_totals(table, gathering.gatherers[i].totals);
    }
    code_weights_visit(gathering.weights, add_code_row, &gathering);
    table->arcs->numbers = code_weights_limit(gathering.weights);
    code_weights_free(gathering.weights);
    if (has_call_stacks)
        remark_on_call_stacks(table);
    return has_predictions;
}
