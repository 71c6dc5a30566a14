#include "aggregate/code_weights.h"

#include <pthread.h>

#include "base/map.h"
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

/* Some neighbouring functions, or a module's unnamed code. Groups are few enough to sort. */
struct group_id {
    u32 event, first;
};

struct code_group {
    bool is_met;
    u32 module;
    u64 lowest;              /* of its offsets */
    u64 weights[GROUP_SIZE]; /* by number, from `first` */
};

struct worker_codes {
    struct recent_code *recent;
    MAP(struct group_id, struct code_group) groups;
    u8 gap[64]; /* keeps neighbours off one cache line */
};

struct listed_group {
    struct group_id id;
    const struct code_group *group;
    const char *path;
    u64 heaviest; /* of the module's functions in this event */
};

struct code_weights {
    struct symbols *symbols;
    unsigned jobs;
    pthread_mutex_t lock; /* around the numbering of a module */
    size_t limit;
    struct numbered_module *modules;
    struct worker_codes *workers;
    VEC(struct listed_group) groups;
};

struct code_weights *code_weights_new(struct symbols *symbols, unsigned jobs)
{
    struct code_weights *weights = NEW(struct code_weights);
    *weights = (struct code_weights){
        symbols,
        jobs,
        PTHREAD_MUTEX_INITIALIZER,
        .limit = 1,
        .modules = xcalloc(symbols_catalog(symbols)->modules.count, sizeof *weights->modules),
        .workers = xcalloc(jobs, sizeof *weights->workers)};
    return weights;
}

void code_weights_free(struct code_weights *weights)
{
    for (unsigned worker = 0; worker < weights->jobs; worker++) {
        free(weights->workers[worker].recent);
        map_free(&weights->workers[worker].groups);
    }
    pthread_mutex_destroy(&weights->lock);
    vec_free(&weights->groups);
    free(weights->workers);
    free(weights->modules);
    free(weights);
}

size_t code_weights_limit(const struct code_weights *weights)
{
    return weights->limit;
}

struct code_weigher code_weigher_of(struct code_weights *weights, unsigned worker)
{
    struct worker_codes *own = &weights->workers[worker];
    if (!own->recent) {
        /* With calloc, which the compiler would make of a memset too, pages would be read first.
         * Writing such a page interrupts all other threads. */
        own->recent = xreallocarray(NULL, BIT(RECENT_CODE_BITS), sizeof *own->recent);
        explicit_bzero(own->recent, BIT(RECENT_CODE_BITS) * sizeof *own->recent);
    }
    return (struct code_weigher){weights, worker, own->recent};
}

static const struct numbered_module *number_module(struct code_weights *weights, u32 number)
{
    struct numbered_module *module = &weights->modules[number];
    if (LIKELY(module->table))
        return module;
    const struct symtab *table = symbols_table(weights->symbols, number);
    pthread_mutex_lock(&weights->lock);
    if (!module->table) {
        module->first = (u32)weights->limit;
        weights->limit += 1 + table->entries.count;
        if (weights->limit >= UINT32_MAX)
            out_of_memory();
        module->table = table;
    }
    pthread_mutex_unlock(&weights->lock);
    return module;
}

static void hand_in(struct code_weights *weights, unsigned worker, const struct recent_code *code)
{
    if (!code->number)
        return;
    u32 position = code->number - weights->modules[code->module].first,
        member = position ? (position - 1) % GROUP_SIZE : 0;
    struct code_group *group =
        map_put(&weights->workers[worker].groups, {code->event, code->number - member});
    if (!group->is_met)
        *group = (struct code_group){true, code->module, code->lowest};
    group->lowest = MIN(group->lowest, code->lowest);
    group->weights[member] = add_saturating(group->weights[member], code->weight);
}

void replace_recent_code(struct code_weigher weigher, struct recent_code *recent, u32 event,
                         struct place place)
{
    hand_in(weigher.weights, weigher.worker, recent);
    const struct numbered_module *module = number_module(weigher.weights, place.module);
    const struct symtab *table = module->table;
    struct named_stretch stretch = symtab_stretch(table, place.offset);
    *recent = (struct recent_code){
        stretch.first,
        stretch.last - stretch.first,
        stretch.entry ? stretch.entry->symbol.start : 0,
        .lowest = place.offset,
        .number =
            module->first + (stretch.entry ? 1 + (u32)(stretch.entry - table->entries.items) : 0),
        .module = place.module,
        .event = event};
}

static void hand_in_all(void *context, UNUSED unsigned own, size_t worker)
{
    struct code_weights *weights = context;
    const struct recent_code *recent = weights->workers[worker].recent;
    for (size_t i = 0; recent && i < BIT(RECENT_CODE_BITS); i++)
        hand_in(weights, (unsigned)worker, &recent[i]);
}

static void add_groups(void *into, void *from)
{
    struct code_group *a = into, *b = from;
    a->lowest = MIN(a->lowest, b->lowest);
    for (size_t i = 0; i < GROUP_SIZE; i++)
        a->weights[i] = add_saturating(a->weights[i], b->weights[i]);
}

/*
 * Modules come as they would first appear in a sorted table, which is the order that diff pairs
 * files in. Numbers depend on which worker came first, so they must not decide.
 */
static int compare_listed(const void *left, const void *right)
{
    const struct listed_group *a = left, *b = right;
    if (a->id.event != b->id.event)
        return COMPARE(a->id.event, b->id.event);
    if (a->group->module == b->group->module)
        return COMPARE(a->group->lowest, b->group->lowest);
    int order =
        a->heaviest != b->heaviest ? COMPARE(b->heaviest, a->heaviest) : strcmp(a->path, b->path);
    return order ? order : COMPARE(a->group->module, b->group->module);
}

static void list_groups(struct code_weights *weights)
{
    run_parallel(weights->jobs, weights->jobs, hand_in_all, weights);
    for (unsigned worker = 1; worker < weights->jobs; worker++)
        map_merge(&weights->workers[0].groups, &weights->workers[worker].groups, add_groups);

    MAP(u64, u64) heaviest = {0}; /* by event and module */
    const struct catalog *catalog = symbols_catalog(weights->symbols);
    map_each (entry, &weights->workers[0].groups) {
        const struct code_group *group = &entry->value;
        u64 *most = map_put(&heaviest, (u64)entry->key.event << 32 | group->module);
        for (size_t member = 0; member < GROUP_SIZE; member++)
            *most = MAX(*most, group->weights[member]);
        vec_push(
            &weights->groups,
            (struct listed_group){entry->key, group, catalog_module(catalog, group->module)->path});
    }
    vec_each (listed, &weights->groups)
        listed->heaviest = *map_put(&heaviest, (u64)listed->id.event << 32 | listed->group->module);
    map_free(&heaviest);
    vec_sort(&weights->groups, compare_listed);
}

static void visit_group(const struct code_weights *weights, const struct listed_group *listed,
                        void (*visit)(void *context, const struct weighed_code *code),
                        void *context)
{
    const struct code_group *group = listed->group;
    const struct numbered_module *module = &weights->modules[group->module];
    const struct symtab *table = module->table;
    for (u32 member = 0; member < GROUP_SIZE; member++) {
        if (!group->weights[member])
            continue;
        struct weighed_code code = {listed->id.event,
                                    listed->id.first + member,
                                    {group->module, group->lowest},
                                    .weight = group->weights[member]};
        if (code.number != module->first) {
            const struct symbol *symbol =
                &table->entries.items[code.number - module->first - 1].symbol;
            code.place.offset = symbol->start;
            code.name = symbols_name(weights->symbols, symbol, NAME_SHORT);
        }
        if (visit)
            visit(context, &code);
    }
}

/* Demangled names are kept, and here all workers make them. */
static void name_group(void *context, UNUSED unsigned worker, size_t index)
{
    const struct code_weights *weights = context;
    visit_group(weights, &weights->groups.items[index], NULL, NULL);
}

void code_weights_visit(struct code_weights *weights,
                        void (*visit)(void *context, const struct weighed_code *code),
                        void *context)
{
    list_groups(weights);
    run_parallel(weights->jobs, weights->groups.count, name_group, weights);
    vec_each (listed, &weights->groups)
        visit_group(weights, listed, visit, context);
}
