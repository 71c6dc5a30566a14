/* Lays the functions of each jitdump file into its process, each from the time of its loading. */
#include "base/map.h"
#include "decoders/perf/perf.h"
#include "model/jitdump.h"

static const struct note_kind untimed_code = {
    "untimed_jit_code", SEVERITY_WARNING,
    "generated functions that took the place of others, by a clock that is not the recording's",
    "the last one names all samples there, so record with perf record -k mono"};

struct loader {
    struct perf_data *perf;
    struct mapped_dump owner;
    bool is_timed, counts_cycles;
    MAP(u64, struct jit_record) loads; /* by index */
    struct layouts occupied;           /* only without times */
    u32 layout;
};

static void count_overlap(struct loader *loader, struct region region)
{
    struct region hole = {.end = UINT64_MAX};
    if (layout_find(&loader->occupied, loader->layout, region.start, &hole) ||
        hole.end < region.end)
        note(&loader->perf->recording->notes, &untimed_code, 1, NO_OFFSET);
    loader->layout = layout_insert(&loader->occupied, loader->layout, region);
}

static void place_function(struct loader *loader, const struct jit_record *record)
{
    if (record->type == JIT_LOAD)
        *map_put(&loader->loads, record->index) = *record;
    const struct jit_record *load = map_get(&loader->loads, record->index);
    if (!load || !load->size)
        return;
    struct region region = {record->address, add_saturating(record->address, load->size),
                            load->offset - record->address, loader->owner.module};
    if (!loader->is_timed)
        count_overlap(loader, region);
    /* Not from the very start: the process's fork would put its parent's code in their place. */
    u64 moment = !loader->is_timed       ? loader->owner.moment
                 : loader->counts_cycles ? convert_tsc(&loader->perf->tsc, record->time)
                                         : record->time;
    tasks_generate(&loader->perf->recording->tasks, moment, loader->owner.pid, region);
}

static void load_dump(struct perf_data *perf, struct mapped_dump owner, struct code_reader code)
{
    struct span bytes;
    struct jitdump dump;
    if (!code.read(code.context, (struct place){owner.module, 0}, &bytes, &(u64){0}) ||
        !jitdump_open(&dump, bytes))
        return;
    /* A trace of x86 cannot have the monotonic clock, so there the compiler writes the TSC. */
    bool is_monotonic = perf->timed && perf->events.items->has_monotonic_clock;
    bool follows_tsc = perf->timed && !is_monotonic && perf->tsc.multiplier;
    struct loader loader = {perf, owner, dump.counts_cycles ? follows_tsc : is_monotonic,
                            dump.counts_cycles};
    for (struct jit_record record; jitdump_next(&dump, &record);)
        if (record.type != JIT_LINES)
            place_function(&loader, &record);
    map_free(&loader.loads);
    layouts_free(&loader.occupied);
}

void map_generated_code(struct perf_data *perf, const struct place *origins)
{
    if (!perf->code.read || perf->was_injected)
        return;
    MAP(u64, bool) loaded = {0};
    vec_each (dump, &perf->dumps) {
        /* A child that maps its parent's dump would multiply the work, and has inherited it. */
        struct mapped_dump owner = {dump->pid, origins[dump->module].module,
                                    perf->recording->tasks.untimed ? 0 : dump->moment};
        bool *is_loaded = map_put(&loaded, owner.module);
        if (!*is_loaded)
            load_dump(perf, owner, perf->code);
        *is_loaded = true;
    }
    map_free(&loaded);
}
