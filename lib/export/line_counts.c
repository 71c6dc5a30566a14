#include "export/line_counts.h"

#include "base/workers.h"
#include "export/wanted.h"

#define LACKS_LINES "%s has no line data%s; build it with %s, and record again"

enum {
    BATCHES = 16
};

struct counter {
    struct line_profile *profile;
    const struct line_rules *rules;
    const struct target *target;
    const struct executions *executions;
    struct wanted wanted;
    struct source_map map;
    u64 placed;      /* the weight of the executions that were given to a line */
    u64 most_placed; /* by one function, which is in `busiest` */
    struct unit *busiest;
    size_t turn;

    const struct wanted_function *function;
    struct declaration declaration;                  /* of that function */
    MAP(const struct inlined_call *, u32) instances; /* in that function */
};

static const struct declaration *declared_at(const struct counter *counter,
                                             const struct inlined_call *call)
{
    return call ? call->callee : &counter->declaration;
}

/* ROOT_INSTANCE if the format cannot name it. The depth is bounded as the calls are read. */
static u32 instance_of(struct counter *counter, const struct inlined_call *call)
{
    const u32 *known = map_get(&counter->instances, call);
    if (known)
        return *known;
    u32 instance = ROOT_INSTANCE;
    if (call) {
        u32 parent = instance_of(counter, call->outer);
        const char *name = wanted_name(&counter->wanted, call->callee, NULL);
        struct line_key site =
            counter->rules->key(declared_at(counter, call->outer), call->line, call->discriminator);
        if (parent && name)
            instance = instance_in(counter->profile, parent, site.position, name);
    } else {
        instance = instance_in(counter->profile, ROOT_INSTANCE, 0, counter->function->name);
    }
    return *map_put(&counter->instances, call) = instance;
}

/* ROOT_INSTANCE if the stretch has no place in the profile. */
static u32 place_stretch(struct counter *counter, const struct source_stretch *stretch,
                         struct line_key *key)
{
    *key = counter->rules->key(declared_at(counter, stretch->call), stretch->line,
                               stretch->discriminator);
    return key->factor && counter->map.rows.list.count ? instance_of(counter, stretch->call)
                                                       : ROOT_INSTANCE;
}

static void count_stretch(struct counter *counter, u64 start, const struct source_stretch *stretch)
{
    struct line_key key;
    u32 instance = place_stretch(counter, stretch, &key);
    if (!instance)
        return;
    const struct executions *executions = counter->executions;
    u64 most = 0, *total = &counter->profile->instances.items[instance].total;
    for (const struct executed_block *block = block_from(executions, start);
         block && block <= vec_last(&executions->blocks) && block->start < stretch->end; block++) {
        struct executed_block part = {MAX(block->start, start), MIN(block->end, stretch->end),
                                      block->count};
        most = MAX(most, part.count);
        *total = add_saturating(*total, multiply_saturating(part.count, part.end - part.start));
        counter->placed = add_saturating(counter->placed, block_weight(executions, &part));
    }
    add_line(counter->profile, instance, key.position | key.copy,
             multiply_saturating(most, key.factor));
}

static void count_range(struct counter *counter, const struct code_range *range)
{
    struct source_stretch stretch;
    for (u64 at = range->start;
         at < range->end &&
         source_stretch_at(&counter->map, counter->function->outline, at, range->end, &stretch);
         at = stretch.end)
        count_stretch(counter, at, &stretch);
}

static void count_target(struct counter *counter, const struct wanted_call *call)
{
    struct source_stretch stretch;
    struct line_key key;
    if (!source_stretch_at(&counter->map, call->caller, call->from, UINT64_MAX, &stretch))
        return;
    u32 instance = place_stretch(counter, &stretch, &key);
    if (instance)
        add_target(counter->profile,
                   (struct call_target){instance, key.position, call->callee, call->count});
}

static void count_function(struct counter *counter, const struct wanted_function *function)
{
    counter->function = function;
    counter->declaration = *function->outline->declaration;
    /* GCC records no line for a function that it made up, but opens its code with that line. */
    if (!counter->declaration.line && counter->declaration.is_artificial)
        counter->declaration.nearest_line = source_opening_line(&counter->map, function->outline);
    map_free(&counter->instances);
    if (function->has_run)
        vec_each (range, &function->outline->ranges.list)
            count_range(counter, range);
    slice_each (call, &counter->wanted.calls, function->calls)
        count_target(counter, call);
    if (function->entries) {
        u32 instance = instance_of(counter, NULL);
        u64 *entries = &counter->profile->instances.items[instance].entries;
        *entries = add_saturating(*entries, function->entries);
    }
}

static struct slice batch_of(const struct counter *counter, size_t batch)
{
    size_t count = counter->wanted.functions.count, first = count * batch / BATCHES;
    return (struct slice){(u32)first, (u32)(count * (batch + 1) / BATCHES - first)};
}

/* The image keeps what this reads. */
static void read_ahead(const struct counter *counter, struct slice batch)
{
    slice_each (function, &counter->wanted.functions, batch)
        if (function->has_run || function->calls.count)
            inlined_call_at(function->outline->unit, function->outline->ranges.list.items->start);
}

static void count_batch(struct counter *counter, struct slice batch)
{
    slice_each (function, &counter->wanted.functions, batch) {
        u64 before = counter->placed;
        count_function(counter, function);
        if (counter->placed - before > counter->most_placed) {
            counter->most_placed = counter->placed - before;
            counter->busiest = function->outline->unit;
        }
    }
}

static void take_turn(void *context, UNUSED unsigned worker, size_t is_reader)
{
    struct counter *counter = context;
    if (is_reader && counter->turn < BATCHES)
        read_ahead(counter, batch_of(counter, counter->turn));
    else if (!is_reader && counter->turn)
        count_batch(counter, batch_of(counter, counter->turn - 1));
}

/* libdw takes half of the time, and serves one thread. So one reads a batch ahead of the other. */
static void count_functions(struct counter *counter, unsigned jobs)
{
    for (counter->turn = 0; counter->turn <= BATCHES; counter->turn++) {
        image_release_pages(target_image(counter->target));
        run_parallel(MIN(jobs, 2), 2, take_turn, counter);
    }
    counter->profile->producer = counter->busiest ? unit_producer(counter->busiest) : NULL;
}

static void remark_on_lines(const struct counter *counter, struct export_run *run)
{
    const struct wanted *wanted = &counter->wanted;
    const struct line_profile *profile = counter->profile;
    remark_on_export(run, profile->lines.list.count, "line", "lines", "of",
                     profile->instances.items[ROOT_INSTANCE].calls.count, "function", "functions");
    if (counter->placed >= wanted->weight)
        return;
    double share = 100.0 * (double)(wanted->weight - counter->placed) / (double)wanted->weight;
    const char *name = wanted->heaviest_unknown ? wanted->heaviest_unknown->raw_name : NULL;
    remark(&run->remarks, "left out for lack of line data: %s%.1f%% of %s%s%s",
           share < 0.1 ? "under " : "", MAX(share, 0.1),
           counter->executions->from_samples ? "those samples" : "the code that ran",
           name ? ", as in " : "", name ? name : "");
}

static void remark_on_faults(const struct counter *counter, struct export_run *run)
{
    const struct image *image = target_image(run->target);
    if (image->has_broken_dwarf || counter->map.has_failed)
        remark(&run->remarks, "warning: some of the debug information of %s cannot be read",
               run->target->path);
    if (image->lacks_split_dwarf)
        remark(&run->remarks, "warning: some .dwo files of %s were not found", run->target->path);
}

bool require_line_data(const struct export_run *run, const char *build_flags, struct error *error)
{
    return image_has_debug_info(target_image(run->target)) ||
           fail(error, LACKS_LINES, run->target->path, "", build_flags);
}

bool count_lines(struct line_profile *profile, struct export_run *run,
                 const struct line_rules *rules, struct error *error)
{
    AUTO_EXECUTIONS executions = {0};
    if (!executions_make(&executions, run, rules->ranges, error))
        return false;
    struct counter counter = {profile, rules, run->target, &executions,
                              find_wanted(run->target, &executions, rules, &profile->names)};
    /* Offsets count from a declaration's line, which -gline-tables-only leaves out. */
    if (counter.wanted.has_declared_lines)
        count_functions(&counter, run->jobs);
    map_free(&counter.instances);
    source_map_free(&counter.map);
    line_profile_seal(profile, rules->follows_profgen);
    if (counter.placed)
        remark_on_lines(&counter, run);
    remark_on_faults(&counter, run);
    wanted_free(&counter.wanted);
    return counter.placed || fail(error, LACKS_LINES, run->target->path,
                                  " for the functions that ran", rules->build_flags);
}
