#include "views/branch_arcs.h"

#include "base/workers.h"

struct code_key {
    u32 event, module;
    const struct symbol *symbol; /* NULL for all code that has no name */
};

struct code {
    u64 weight;
    u64 offset; /* the lowest that was seen, or the symbol's start */
    u32 number;
};

struct codes {
    MAP(struct code_key, struct code) map;
};

struct gathering {
    const struct view_run *run;
    struct table *table;
    bool by_mispredicts;
    pthread_mutex_t lock; /* around `codes` */
    struct codes codes;
    struct gatherer *gatherers; /* by worker */
};

struct gatherer {
    struct gathering *gathering;
    struct codes codes;
    u64 *totals; /* by event */
    struct arc_block block;
    /* The ends that have yet to be looked up. In a batch, their cache misses overlap. */
    struct arc_end {
        size_t arc, end;
        struct place place;
    } waiting[MAP_BATCH];
    size_t waiting_count;
    u32 flags; /* of any step */
    bool has_call_stacks;
};

static u32 number_code(struct gathering *gathering, struct code_key key)
{
    /* Demangled names are kept, and here all workers make them. */
    if (key.symbol)
        symbols_name(gathering->run->symbols, key.symbol, NAME_SHORT);
    pthread_mutex_lock(&gathering->lock);
    struct code *code = map_put(&gathering->codes.map, key);
    if (!code->number)
        *code = (struct code){0, UINT64_MAX, (u32)map_count(&gathering->codes.map)};
    u32 number = code->number;
    pthread_mutex_unlock(&gathering->lock);
    return number;
}

static void set_ends(struct gatherer *gatherer)
{
    const size_t count = gatherer->waiting_count;
    const struct arc_end *ends = gatherer->waiting;
    struct arc *arcs = gatherer->block.list.items;
    struct code_key keys[MAP_BATCH];
    struct code *codes[MAP_BATCH];
    for (size_t i = 0; i < count; i++) {
        keys[i] =
            (struct code_key){arcs[ends[i].arc].event, ends[i].place.module,
                              symbols_function(gatherer->gathering->run->symbols, ends[i].place)};
        __builtin_prefetch(keys[i].symbol);
    }
    for (size_t i = 0; i < count; i++)
        keys[i].symbol = keys[i].symbol && keys[i].symbol->raw_name ? keys[i].symbol : NULL;
    map_put_batch(&gatherer->codes.map, keys, count, codes);
    for (size_t i = 0; i < count; i++) {
        struct code *code = codes[i];
        struct arc *arc = &arcs[ends[i].arc];
        if (UNLIKELY(!code->number))
            *code = (struct code){0, UINT64_MAX, number_code(gatherer->gathering, keys[i])};
        u64 offset = ends[i].place.offset, start = keys[i].symbol ? keys[i].symbol->start : 0;
        code->weight = add_saturating(code->weight, arc->weight);
        code->offset = keys[i].symbol ? start : MIN(code->offset, offset);
        arc->ends[ends[i].end] = code->number;
        arc->offsets[ends[i].end] = offset - start;
    }
    gatherer->waiting_count = 0;
}

/* Of the last arc. */
static void add_end(struct gatherer *gatherer, size_t end, struct place place)
{
    gatherer->waiting[gatherer->waiting_count++] =
        (struct arc_end){gatherer->block.list.count - 1, end, place};
    if (gatherer->waiting_count == MAP_BATCH)
        set_ends(gatherer);
}

static void add_arc(void *context, const struct step *step, const struct step_counts *counts)
{
    struct gatherer *gatherer = context;
    struct arc arc = {.event = step->event,
                      !(step->flags & STEP_NOT_TAKEN),
                      gatherer->gathering->by_mispredicts ? counts->mispredicts : counts->count};
    if (step->flags & STEP_HAS_NO_BRANCH)
        return;
    gatherer->flags |= step->flags;
    if (!arc.weight)
        return;
    gatherer->has_call_stacks |= !!(step->flags & STEP_ON_CALL_STACK);
    gatherer->totals[arc.event] = add_saturating(gatherer->totals[arc.event], arc.weight);
    vec_push(&gatherer->block.list, arc);
    add_end(gatherer, 0, step->from);
    if (place_was_recorded(step->to))
        add_end(gatherer, 1, step->to);
}

static void gather_partition(void *context, unsigned worker, size_t partition)
{
    struct gathering *gathering = context;
    const struct step_table *steps = edges_table(gathering->run->shared->edges);
    /* A copy, because the gatherers share cache lines. */
    struct gatherer gatherer = gathering->gatherers[worker];
    gatherer.block = (struct arc_block){0};
    vec_reserve(&gatherer.block.list, steps->narrow.partitions[partition].count + 1);
    step_table_visit(steps, (unsigned)partition, add_arc, &gatherer);
    set_ends(&gatherer);
    gathering->table->arcs->blocks.items[partition] = gatherer.block;
    gathering->gatherers[worker] = gatherer;
}

static void take_in(struct gathering *gathering, struct gatherer *gatherer)
{
    map_each (own, &gatherer->codes.map) {
        struct code *code = map_put(&gathering->codes.map, own->key);
        code->weight = add_saturating(code->weight, own->value.weight);
        code->offset = MIN(code->offset, own->value.offset);
    }
    for (size_t i = 0; i < gathering->table->events.count; i++) {
        struct table_event *event = &gathering->table->events.items[i];
        event->observations = event->weight = add_saturating(event->weight, gatherer->totals[i]);
    }
    map_free(&gatherer->codes.map);
    free(gatherer->totals);
}

static void add_code_rows(struct gathering *gathering, size_t subject)
{
    struct table *table = gathering->table;
    table->arcs->number_column =
        table_add_column(table, (struct column_spec){"number", NULL, COLUMN_ID, COLUMN_NO_DATA});
    map_each (code, &gathering->codes.map) {
        size_t row = add_source_row(table, subject, gathering->run->symbols, code->key.event,
                                    (struct place){code->key.module, code->value.offset});
        table_set(table, row, table->weight, code->value.weight);
        table_set(table, row, table->arcs->number_column, code->value.number);
    }
}

bool add_branch_arcs(const struct view_run *run, struct table *table,
                     const struct branch_layout *layout)
{
    add_branch_columns(table);
    table->arcs = NEW(struct arcs);
    while (table->arcs->blocks.count < PARTITIONS)
        vec_push(&table->arcs->blocks, (struct arc_block){0});
    unsigned jobs = edges_jobs(run->shared->edges);
    AUTO_FREE struct gatherer *gatherers = xcalloc(jobs, sizeof *gatherers);
    struct gathering gathering = {run, table, table->weight == layout->mispredicts,
                                  PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, .gatherers = gatherers};
    for (unsigned i = 0; i < jobs; i++)
        gatherers[i] =
            (struct gatherer){&gathering, .totals = xcalloc(table->events.count, sizeof(u64))};
    run_parallel(jobs, PARTITIONS, gather_partition, &gathering);

    bool has_predictions = false, has_call_stacks = false;
    for (unsigned i = 0; i < jobs; i++) {
        has_predictions |= !!(gatherers[i].flags & STEP_HAS_PREDICTION);
        has_call_stacks |= gatherers[i].has_call_stacks;
        take_in(&gathering, &gatherers[i]);
    }
    add_code_rows(&gathering, layout->subject);
    map_free(&gathering.codes.map);
    if (has_call_stacks)
        remark_on_call_stacks(table);
    return has_predictions;
}
