#include "views/branch_arcs.h"

#include "aggregate/step_keys.h"
#include "base/workers.h"
#include "symbols/symtab.h"

enum {
    GROUP_SIZE = 16
};

/* A module's unnamed code has the number `first`, and its functions those that follow. */
struct numbered_module {
    _Atomic(const struct symtab *) table; /* NULL until it is met */
    u32 first;
};

/* Some neighbouring functions, or a module's unnamed code. Their rows are made together, which
 * reads the symbols nearly in order. */
struct group_id {
    u32 event, first;
};

struct code_group {
    bool is_met;
    u32 module;
    u64 lowest;              /* of its offsets, which stands for unnamed code */
    u64 weights[GROUP_SIZE]; /* by number, from `first` */
};

struct gatherer {
    struct gathering *gathering;
    MAP(struct group_id, struct code_group) groups;
    u64 *totals; /* by event */
    struct arc_block block;
    u32 flags; /* of any step */
    bool has_call_stacks;
};

struct listed_group {
    struct group_id id;
    const struct code_group *group;
};

struct gathering {
    const struct view_run *run;
    struct table *table;
    bool by_mispredicts;
    pthread_mutex_t lock; /* around the numbering of a module */
    struct numbered_module *modules;
    struct gatherer *gatherers; /* by worker */
    VEC(struct listed_group) groups;
};

static const struct symtab *number_module(struct gathering *gathering, u32 number)
{
    const struct symtab *table = symbols_table(gathering->run->symbols, number);
    struct numbered_module *module = &gathering->modules[number];
    struct arcs *arcs = gathering->table->arcs;
    pthread_mutex_lock(&gathering->lock);
    if (!module->table) {
        module->first = (u32)arcs->numbers;
        arcs->numbers += 1 + table->entries.count;
        if (arcs->numbers >= UINT32_MAX)
            out_of_memory();
        module->table = table;
    }
    pthread_mutex_unlock(&gathering->lock);
    return table;
}

/* Where an end of an arc lies. */
struct found_code {
    const struct symtab *table;
    const struct stretch *stretch;
    u32 number;
    u64 start;            /* 0 for unnamed code */
    u64 *weight, *lowest; /* until the next is found */
};

static ALWAYS_INLINE struct found_code find_code(struct gatherer *gatherer, u32 event,
                                                 struct place place)
{
    const struct numbered_module *module = &gatherer->gathering->modules[place.module];
    const struct symtab *table = module->table;
    if (UNLIKELY(!table))
        table = number_module(gatherer->gathering, place.module);
    const struct stretch *stretch = symtab_stretch(table, place.offset);
    const struct symtab_entry *entry = stretch ? stretch->entry : NULL;
    u32 index = entry ? (u32)(entry - table->entries.items) : 0,
        number = module->first + (entry ? 1 + index : 0);
    struct code_group *group = map_put(&gatherer->groups, {event, number - index % GROUP_SIZE});
    if (UNLIKELY(!group->is_met))
        *group = (struct code_group){true, place.module, place.offset};
    return (struct found_code){table,
                               stretch,
                               number,
                               entry ? entry->symbol.start : 0,
                               &group->weights[index % GROUP_SIZE],
                               &group->lowest};
}

static ALWAYS_INLINE void set_end(struct arc *arc, size_t end, struct found_code code, u64 offset)
{
    arc->ends[end] = code.number;
    arc->offsets[end] = offset - code.start;
    *code.weight = add_saturating(*code.weight, arc->weight);
    *code.lowest = MIN(*code.lowest, offset);
}

static ALWAYS_INLINE void add_arc(void *context, const struct step *step,
                                  const struct step_counts *counts)
{
    struct gatherer *gatherer = context;
    u64 weight = gatherer->gathering->by_mispredicts ? counts->mispredicts : counts->count;
    if (step->flags & STEP_HAS_NO_BRANCH)
        return;
    gatherer->flags |= step->flags;
    if (!weight)
        return;
    gatherer->has_call_stacks |= !!(step->flags & STEP_ON_CALL_STACK);
    gatherer->totals[step->event] = add_saturating(gatherer->totals[step->event], weight);
    struct arc *arc = &gatherer->block.items[gatherer->block.count++];
    *arc = (struct arc){.event = step->event, !(step->flags & STEP_NOT_TAKEN), weight};
    struct found_code code = find_code(gatherer, step->event, step->from);
    set_end(arc, 0, code, step->from.offset);
    if (!place_was_recorded(step->to))
        return;
    if (step->to.module != step->from.module ||
        !stretch_holds(code.table, code.stretch, step->to.offset))
        code = find_code(gatherer, step->event, step->to);
    set_end(arc, 1, code, step->to.offset);
}

static void gather_partition(void *context, unsigned worker, size_t partition)
{
    struct gathering *gathering = context;
    struct arc_block *block = &gathering->table->arcs->blocks.items[partition];
    /* A copy, because the gatherers share cache lines. */
    struct gatherer gatherer = gathering->gatherers[worker];
    gatherer.block = *block;
    visit_steps_inline(edges_table(gathering->run->shared->edges), (unsigned)partition, add_arc,
                       &gatherer);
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

static void add_groups(void *into, void *from)
{
    struct code_group *a = into, *b = from;
    if (!a->is_met)
        *a = (struct code_group){true, b->module, b->lowest};
    a->lowest = MIN(a->lowest, b->lowest);
    for (size_t i = 0; i < GROUP_SIZE; i++)
        a->weights[i] = add_saturating(a->weights[i], b->weights[i]);
}

/* Leaves everything with the first gatherer. */
static void merge_gatherers(struct gatherer *gatherers, unsigned count, size_t events)
{
    for (struct gatherer *other = gatherers + 1; other < gatherers + count; other++) {
        map_merge(&gatherers->groups, &other->groups, add_groups);
        for (size_t event = 0; event < events; event++)
            gatherers->totals[event] =
                add_saturating(gatherers->totals[event], other->totals[event]);
        free(other->totals);
        gatherers->flags |= other->flags;
        gatherers->has_call_stacks |= other->has_call_stacks;
    }
}

/* Of a member that has a weight. NULL for unnamed code. */
static const struct symbol *symbol_of(const struct gathering *gathering,
                                      const struct listed_group *listed, u32 member)
{
    const struct numbered_module *module = &gathering->modules[listed->group->module];
    const struct symtab *table = module->table;
    u32 position = listed->id.first + member - module->first;
    return position ? &table->entries.items[position - 1].symbol : NULL;
}

static const char *name_of(const struct gathering *gathering, const struct symbol *symbol)
{
    return symbol ? symbols_name(gathering->run->symbols, symbol, NAME_SHORT) : NULL;
}

/* Demangled names are kept, and here all workers make them. */
static void demangle_group(void *context, UNUSED unsigned worker, size_t index)
{
    const struct gathering *gathering = context;
    const struct listed_group *listed = &gathering->groups.items[index];
    for (u32 member = 0; member < GROUP_SIZE; member++)
        if (listed->group->weights[member])
            name_of(gathering, symbol_of(gathering, listed, member));
}

static void add_rows_of(const struct gathering *gathering, const struct listed_group *listed,
                        size_t subject)
{
    struct table *table = gathering->table;
    const struct code_group *group = listed->group;
    for (u32 member = 0; member < GROUP_SIZE; member++) {
        if (!group->weights[member])
            continue;
        const struct symbol *symbol = symbol_of(gathering, listed, member);
        size_t row =
            add_source_row(table, subject, gathering->run->symbols, listed->id.event,
                           (struct place){group->module, symbol ? symbol->start : group->lowest},
                           name_of(gathering, symbol));
        table_set(table, row, table->weight, group->weights[member]);
        table_set(table, row, table->arcs->number_column, listed->id.first + member);
    }
}

static void add_code_rows(struct gathering *gathering, unsigned jobs, size_t subject)
{
    struct table *table = gathering->table;
    table->arcs->number_column =
        table_add_column(table, (struct column_spec){"number", NULL, COLUMN_ID, COLUMN_NO_DATA});
    map_each (entry, &gathering->gatherers->groups)
        vec_push(&gathering->groups, (struct listed_group){entry->key, &entry->value});
    run_parallel(jobs, gathering->groups.count, demangle_group, gathering);
    vec_each (listed, &gathering->groups)
        add_rows_of(gathering, listed, subject);
    vec_free(&gathering->groups);
}

bool add_branch_arcs(const struct view_run *run, struct table *table,
                     const struct branch_layout *layout)
{
    add_branch_columns(table);
    table->arcs = arcs_for(edges_table(run->shared->edges));
    unsigned jobs = edges_jobs(run->shared->edges);
    AUTO_FREE struct gatherer *gatherers = xcalloc(jobs, sizeof *gatherers);
    AUTO_FREE struct numbered_module *modules =
        xcalloc(symbols_catalog(run->symbols)->modules.count, sizeof *modules);
    struct gathering gathering = {
        run,     table,    table->weight == layout->mispredicts, PTHREAD_MUTEX_INITIALIZER,
        modules, gatherers};
    for (unsigned i = 0; i < jobs; i++)
        gatherers[i] =
            (struct gatherer){&gathering, .totals = xcalloc(table->events.count, sizeof(u64))};
    run_parallel(jobs, PARTITIONS, gather_partition, &gathering);

    merge_gatherers(gatherers, jobs, table->events.count);
    for (size_t i = 0; i < table->events.count; i++)
        table->events.items[i].observations = table->events.items[i].weight = gatherers->totals[i];
    add_code_rows(&gathering, jobs, layout->subject);
    map_free(&gatherers->groups);
    free(gatherers->totals);
    if (gatherers->has_call_stacks)
        remark_on_call_stacks(table);
    return gatherers->flags & STEP_HAS_PREDICTION;
}
