#include "views/branch_arcs.h"

#include "aggregate/step_keys.h"
#include "base/workers.h"

struct code_key {
    u32 event, module;
    const struct symbol *symbol; /* NULL for all code that has no name */
};

struct __attribute__((may_alias)) code {
    u64 weight;
    u64 offset; /* the lowest that was seen, or the symbol's start */
    u32 number;
};

/* One of a partition's codes. Until share_codes, its number is its position among those, from 1. */
struct __attribute__((may_alias)) listed_code {
    struct code_key key;
    struct code code;
};

enum {
    CODE_KEY_WORDS = sizeof(struct code_key) / 8,
    CODE_WORDS = sizeof(struct listed_code) / 8,
    RECENT_BITS = 14,
    GRAIN_BITS = 9 /* so much code mostly has one function */
};

/* The code of a place that was met in this partition, and how far around it that holds. */
struct recent_code {
    u64 first, last;
    struct listed_code *listed;
};

struct gathering {
    const struct view_run *run;
    struct table *table;
    bool by_mispredicts;
    pthread_mutex_t lock; /* around `codes` */
    MAP(struct code_key, struct code) codes;
    struct gatherer *gatherers; /* by worker */
};

struct gatherer {
    struct gathering *gathering;
    struct key_list codes;
    struct recent_code *recent;
    u64 *totals; /* by event */
    struct arc_block block;
    u32 flags; /* of any step */
    bool has_call_stacks;
};

static struct recent_code look_up_code(struct gatherer *gatherer, u32 event, struct place place)
{
    struct named_stretch stretch = symbols_stretch(gatherer->gathering->run->symbols, place);
    const struct code_key key = {event, place.module, stretch.symbol};
    struct code *code =
        (void *)key_list_put(&gatherer->codes, (const hash_word *)&key, CODE_KEY_WORDS, CODE_WORDS);
    if (!code->number)
        *code = (struct code){0, stretch.symbol ? stretch.symbol->start : UINT64_MAX,
                              gatherer->codes.count};
    return (struct recent_code){stretch.first, stretch.last,
                                CONTAINER_OF(code, struct listed_code, code)};
}

static ALWAYS_INLINE void set_end(struct gatherer *gatherer, struct arc *arc, size_t end,
                                  struct place place)
{
    u64 hash = ((place.offset >> GRAIN_BITS) + ((u64)(place.module ^ arc->event << 16) << 32)) *
               0x9e3779b97f4a7c15;
    struct recent_code *recent = &gatherer->recent[hash >> (64 - RECENT_BITS)];
    if (UNLIKELY(!recent->listed || place.offset - recent->first > recent->last - recent->first ||
                 recent->listed->key.module != place.module ||
                 recent->listed->key.event != arc->event))
        *recent = look_up_code(gatherer, arc->event, place);
    struct code *code = &recent->listed->code;
    code->weight = add_saturating(code->weight, arc->weight);
    code->offset = MIN(code->offset, place.offset);
    arc->ends[end] = code->number;
    arc->offsets[end] = place.offset - (recent->listed->key.symbol ? code->offset : 0);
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
    struct arc *arc = &gatherer->block.list.items[gatherer->block.list.count++];
    *arc = (struct arc){.event = step->event, !(step->flags & STEP_NOT_TAKEN), weight};
    set_end(gatherer, arc, 0, step->from);
    if (place_was_recorded(step->to))
        set_end(gatherer, arc, 1, step->to);
}

/* Adds a partition's codes to those of all, and gives them the numbers that they have there. */
static void share_codes(struct gathering *gathering, struct listed_code *listed, size_t count)
{
    /* Demangled names are kept, and here all workers make them. */
    for (size_t i = 0; i < count; i++)
        if (listed[i].key.symbol)
            symbols_name(gathering->run->symbols, listed[i].key.symbol, NAME_SHORT);
    pthread_mutex_lock(&gathering->lock);
    for (struct listed_code *own = listed; own < listed + count; own++) {
        struct code *code = map_put(&gathering->codes, own->key);
        if (!code->number)
            *code = (struct code){0, UINT64_MAX, (u32)map_count(&gathering->codes)};
        code->weight = add_saturating(code->weight, own->code.weight);
        code->offset = MIN(code->offset, own->code.offset);
        own->code.number = code->number;
    }
    pthread_mutex_unlock(&gathering->lock);
}

static void gather_partition(void *context, unsigned worker, size_t partition)
{
    struct gathering *gathering = context;
    const struct step_table *steps = edges_table(gathering->run->shared->edges);
    const size_t count = step_table_count(steps, (unsigned)partition);
    /* A copy, because the gatherers share cache lines. */
    struct gatherer gatherer = gathering->gatherers[worker];
    gatherer.block = (struct arc_block){0};
    vec_reserve(&gatherer.block.list, count + 1);
    AUTO_FREE struct recent_code *recent = gatherer.recent =
        xcalloc(BIT(RECENT_BITS), sizeof *recent);
    key_list_start(&gatherer.codes, ARC_ENDS * count, CODE_WORDS);
    visit_steps_inline(steps, (unsigned)partition, add_arc, &gatherer);

    struct listed_code *listed = (void *)gatherer.codes.words.items;
    share_codes(gathering, listed, gatherer.codes.count);
    vec_each (arc, &gatherer.block.list)
        for (size_t end = 0; end < ARC_ENDS; end++)
            arc->ends[end] = arc->ends[end] ? listed[arc->ends[end] - 1].code.number : 0;
    gathering->table->arcs->blocks.items[partition] = gatherer.block;
    gathering->gatherers[worker] = gatherer;
}

static void take_in(struct table *table, struct gatherer *gatherer)
{
    for (size_t i = 0; i < table->events.count; i++) {
        struct table_event *event = &table->events.items[i];
        event->observations = event->weight = add_saturating(event->weight, gatherer->totals[i]);
    }
    key_list_free(&gatherer->codes);
    free(gatherer->totals);
}

static void add_code_rows(struct gathering *gathering, size_t subject)
{
    struct table *table = gathering->table;
    table->arcs->number_column =
        table_add_column(table, (struct column_spec){"number", NULL, COLUMN_ID, COLUMN_NO_DATA});
    map_each (code, &gathering->codes) {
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
        take_in(table, &gatherers[i]);
    }
    add_code_rows(&gathering, layout->subject);
    map_free(&gathering.codes);
    if (has_call_stacks)
        remark_on_call_stacks(table);
    return has_predictions;
}
