#include "views/branch_links.h"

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

struct linking {
    const struct view_run *run;
    struct table *table;
    bool by_mispredicts;
    pthread_mutex_t lock; /* around `codes` */
    struct codes codes;
    struct linker *linkers; /* by worker */
};

struct linker {
    struct linking *linking;
    struct codes codes;
    u64 *totals; /* by event */
    struct link_block block;
    /* The ends that have yet to be looked up. In a batch, their cache misses overlap. */
    struct link_end {
        size_t link, end;
        struct place place;
    } waiting[MAP_BATCH];
    size_t waiting_count;
    u32 flags; /* of any step */
    bool has_call_stacks;
};

static u32 number_code(struct linking *linking, struct code_key key)
{
    /* Demangled names are kept, and here all workers make them. */
    if (key.symbol)
        symbols_name(linking->run->symbols, key.symbol, NAME_SHORT);
    pthread_mutex_lock(&linking->lock);
    struct code *code = map_put(&linking->codes.map, key);
    if (!code->number)
        *code = (struct code){0, UINT64_MAX, (u32)map_count(&linking->codes.map)};
    u32 number = code->number;
    pthread_mutex_unlock(&linking->lock);
    return number;
}

static void set_ends(struct linker *linker)
{
    const size_t count = linker->waiting_count;
    const struct link_end *ends = linker->waiting;
    struct link *links = linker->block.list.items;
    struct code_key keys[MAP_BATCH];
    struct code *codes[MAP_BATCH];
    for (size_t i = 0; i < count; i++) {
        keys[i] = (struct code_key){links[ends[i].link].event, ends[i].place.module,
                                    symbols_function(linker->linking->run->symbols, ends[i].place)};
        __builtin_prefetch(keys[i].symbol);
    }
    for (size_t i = 0; i < count; i++)
        keys[i].symbol = keys[i].symbol && keys[i].symbol->raw_name ? keys[i].symbol : NULL;
    map_put_batch(&linker->codes.map, keys, count, codes);
    for (size_t i = 0; i < count; i++) {
        struct code *code = codes[i];
        struct link *link = &links[ends[i].link];
        if (UNLIKELY(!code->number))
            *code = (struct code){0, UINT64_MAX, number_code(linker->linking, keys[i])};
        u64 offset = ends[i].place.offset, start = keys[i].symbol ? keys[i].symbol->start : 0;
        code->weight = add_saturating(code->weight, link->weight);
        code->offset = keys[i].symbol ? start : MIN(code->offset, offset);
        link->ends[ends[i].end] = code->number;
        link->offsets[ends[i].end] = offset - start;
    }
    linker->waiting_count = 0;
}

/* Of the last link. */
static void add_end(struct linker *linker, size_t end, struct place place)
{
    linker->waiting[linker->waiting_count++] =
        (struct link_end){linker->block.list.count - 1, end, place};
    if (linker->waiting_count == MAP_BATCH)
        set_ends(linker);
}

static void add_link(void *context, const struct step *step, const struct step_counts *counts)
{
    struct linker *linker = context;
    struct link link = {.event = step->event,
                        !(step->flags & STEP_NOT_TAKEN),
                        linker->linking->by_mispredicts ? counts->mispredicts : counts->count};
    if (step->flags & STEP_HAS_NO_BRANCH)
        return;
    linker->flags |= step->flags;
    if (!link.weight)
        return;
    linker->has_call_stacks |= !!(step->flags & STEP_ON_CALL_STACK);
    linker->totals[link.event] = add_saturating(linker->totals[link.event], link.weight);
    vec_push(&linker->block.list, link);
    add_end(linker, 0, step->from);
    if (place_was_recorded(step->to))
        add_end(linker, 1, step->to);
}

static void link_partition(void *context, unsigned worker, size_t partition)
{
    struct linking *linking = context;
    const struct step_table *steps = edges_table(linking->run->shared->edges);
    /* A copy, because the linkers share cache lines. */
    struct linker linker = linking->linkers[worker];
    linker.block = (struct link_block){0};
    vec_reserve(&linker.block.list, steps->narrow.partitions[partition].count + 1);
    step_table_visit(steps, (unsigned)partition, add_link, &linker);
    set_ends(&linker);
    linking->table->links->blocks.items[partition] = linker.block;
    linking->linkers[worker] = linker;
}

static void take_in(struct linking *linking, struct linker *linker)
{
    map_each (own, &linker->codes.map) {
        struct code *code = map_put(&linking->codes.map, own->key);
        code->weight = add_saturating(code->weight, own->value.weight);
        code->offset = MIN(code->offset, own->value.offset);
    }
    for (size_t i = 0; i < linking->table->events.count; i++) {
        struct table_event *event = &linking->table->events.items[i];
        event->observations = event->weight = add_saturating(event->weight, linker->totals[i]);
    }
    map_free(&linker->codes.map);
    free(linker->totals);
}

static void add_code_rows(struct linking *linking, size_t subject)
{
    struct table *table = linking->table;
    table->links->number_column =
        table_add_column(table, (struct column_spec){"number", NULL, COLUMN_ID, COLUMN_NO_DATA});
    map_each (code, &linking->codes.map) {
        size_t row = add_source_row(table, subject, linking->run->symbols, code->key.event,
                                    (struct place){code->key.module, code->value.offset});
        table_set(table, row, table->weight, code->value.weight);
        table_set(table, row, table->links->number_column, code->value.number);
    }
}

bool add_branch_links(const struct view_run *run, struct table *table,
                      const struct branch_layout *layout)
{
    add_branch_columns(table);
    table->links = NEW(struct links);
    while (table->links->blocks.count < PARTITIONS)
        vec_push(&table->links->blocks, (struct link_block){0});
    unsigned jobs = edges_jobs(run->shared->edges);
    AUTO_FREE struct linker *linkers = xcalloc(jobs, sizeof *linkers);
    struct linking linking = {run, table, table->weight == layout->mispredicts,
                              PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, .linkers = linkers};
    for (unsigned i = 0; i < jobs; i++)
        linkers[i] = (struct linker){&linking, .totals = xcalloc(table->events.count, sizeof(u64))};
    run_parallel(jobs, PARTITIONS, link_partition, &linking);

    bool has_predictions = false, has_call_stacks = false;
    for (unsigned i = 0; i < jobs; i++) {
        has_predictions |= !!(linkers[i].flags & STEP_HAS_PREDICTION);
        has_call_stacks |= linkers[i].has_call_stacks;
        take_in(&linking, &linkers[i]);
    }
    add_code_rows(&linking, layout->subject);
    map_free(&linking.codes.map);
    if (has_call_stacks)
        remark_on_call_stacks(table);
    return has_predictions;
}
