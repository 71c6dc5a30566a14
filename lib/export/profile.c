#include "export/profile.h"

#include "base/workers.h"
#include "symbols/elf_file.h"

enum {
    LISTED_RESTS = 6
};

/* Why a branch was not used. Numbers from REASON_COUNT up name the module that it was in. */
enum reason {
    WRONG_PATH,
    NOT_TAKEN,
    KERNEL,
    EXIT,
    OUTSIDE_CODE,
    REASON_COUNT,
};

struct rest {
    char *label;
    u64 count;
};

struct rests {
    VEC(struct rest) list;
};

struct maker {
    struct export_run *run;
    const struct profile_rules *rules;
    struct profile *profile;
    u32 event;
    enum target_match *matches;      /* by module */
    u64 *branches, *branches_inside; /* by event */
    u64 *unused;                     /* by reason */

    struct address_pairs repeats; /* ranges that a repeated newest entry may have made up */
    u64 used, used_ranges, impossible_ranges;
};

void profile_request(struct export_run *run)
{
    edges_require(run->shared.edges, EDGES_RANGES | EDGES_OVER_KERNEL);
}

void profile_free(struct profile *profile)
{
    vec_free(&profile->branches.list);
    vec_free(&profile->ranges.list);
}

static bool is_inside(const struct maker *maker, struct place place, u64 *address)
{
    *address = maker->rules->outside;
    return maker->matches[place.module] == TARGET_SAME &&
           target_address(maker->run->target, place, address);
}

/* For a kernel's own profile, its modules and user code are just other files. */
static bool in_kernel(const struct maker *maker, struct place place)
{
    return !maker->run->target->is_kernel &&
           module_is_kernel(catalog_module(maker->run->catalog, place.module));
}

static void count_branch(void *context, u32 event, const struct edge *edge)
{
    struct maker *maker = context;
    u64 address;
    if (edge->is_range)
        return;
    maker->branches[event] += edge->count;
    if (is_inside(maker, edge->from, &address) || is_inside(maker, edge->to, &address))
        maker->branches_inside[event] += edge->count;
}

static void take_branch(void *context, u32 event, const struct edge *edge)
{
    struct maker *maker = context;
    if (edge->is_range || event != maker->event)
        return;
    struct address_pair pair = {.count = edge->count, .mispredicts = edge->mispredicts};
    bool from_inside = is_inside(maker, edge->from, &pair.from);
    bool to_inside = is_inside(maker, edge->to, &pair.to);
    bool kernel = in_kernel(maker, edge->from) || in_kernel(maker, edge->to);
    size_t reason;
    if (branch_speculation(edge->flags) == SPECULATION_WRONG_PATH)
        reason = WRONG_PATH;
    else if (edge->flags & BRANCH_NOT_TAKEN)
        reason = NOT_TAKEN;
    else if (kernel && (maker->rules->skips_kernel || !to_inside))
        reason = KERNEL;
    else if (!to_inside && !from_inside)
        reason = maker->matches[edge->from.module] == TARGET_SAME
                     ? OUTSIDE_CODE
                     : REASON_COUNT + edge->from.module;
    else if (!to_inside && !maker->rules->keeps_exits)
        reason = EXIT;
    else {
        vec_push(&maker->profile->branches.list, pair);
        maker->used += edge->count;
        return;
    }
    maker->unused[reason] += edge->count;
}

static void take_range(void *context, u32 event, const struct edge *edge)
{
    struct maker *maker = context;
    if (!edge->is_range || event != maker->event)
        return;
    struct address_pair pair = {.count = edge->count};
    if (maker->rules->skips_kernel ? edge->enters_kernel || in_kernel(maker, edge->entered_from)
                                   : edge->spans_kernel)
        return;
    bool from_inside = is_inside(maker, edge->from, &pair.from);
    bool to_inside = is_inside(maker, edge->to, &pair.to);
    enum range_verdict verdict = judge_edge(edge);
    if (from_inside && to_inside && (verdict == RANGE_RAN || verdict == RANGE_REPEATED)) {
        is_inside(maker, edge->entered_from, &pair.entered_from);
        bool in_doubt = verdict == RANGE_REPEATED && maker->rules->trusts_ranges;
        struct address_pairs *pairs = in_doubt ? &maker->repeats : &maker->profile->ranges;
        vec_push(&pairs->list, pair);
        maker->used_ranges += edge->count;
    } else if (from_inside || to_inside) {
        maker->impossible_ranges += edge->count;
    }
}

/*
 * A made-up range may run across a call or a jump, and would credit lines that never ran. One is
 * kept only if other ranges show that execution does fall through each of its instructions.
 */
static void settle_repeats(struct maker *maker)
{
    struct address_pairs *ranges = &maker->profile->ranges;
    if (!maker->repeats.list.count)
        return;
    sort_pairs(ranges);
    sort_pairs(&maker->repeats);
    size_t next = 0, sure = ranges->list.count;
    u64 reach = 0;
    vec_each (repeat, &maker->repeats.list) {
        reach = MAX(reach, repeat->from);
        for (; next < sure && ranges->list.items[next].from <= reach; next++)
            reach = MAX(reach, ranges->list.items[next].to);
        if (repeat->to <= reach) {
            vec_push(&ranges->list, *repeat);
        } else {
            maker->used_ranges -= repeat->count;
            maker->impossible_ranges += repeat->count;
        }
    }
    vec_free(&maker->repeats.list);
}

/* Ranges and branches each take a thread. Each fills a copy, so that they share no cache line. */
static void gather(void *context, UNUSED unsigned worker, size_t wants_branches)
{
    struct maker *shared = context;
    struct profile profile = {0};
    struct maker own = {shared->run,   shared->rules,   &profile,
                        shared->event, shared->matches, .unused = shared->unused};
    export_visit_edges(shared->run, wants_branches ? take_branch : take_range, &own);
    if (wants_branches) {
        sort_pairs(&profile.branches);
        merge_pairs(&profile.branches);
        shared->profile->branches = profile.branches;
        shared->used = own.used;
    } else {
        settle_repeats(&own);
        sort_pairs(&profile.ranges);
        shared->profile->ranges = profile.ranges;
        shared->used_ranges = own.used_ranges;
        shared->impossible_ranges = own.impossible_ranges;
    }
}

static char *describe_reason(const struct maker *maker, size_t reason)
{
    static const char *const labels[REASON_COUNT] = {
        [WRONG_PATH] = "on a wrong path, never retired",
        [NOT_TAKEN] = "not taken",
        [KERNEL] = "to, from or in the kernel",
        [EXIT] = "leaving it",
        [OUTSIDE_CODE] = "outside its code",
    };
    if (reason < REASON_COUNT)
        return xstrdup(labels[reason]);
    u32 number = (u32)(reason - REASON_COUNT);
    const struct module *module = catalog_module(maker->run->catalog, number);
    if (maker->matches[number] == TARGET_OTHER_BUILD)
        return xasprintf("in another build of it (build id %s)",
                         build_id_text(&module->build_id).digits);
    return module->kind == MODULE_KIND_NONE  ? xstrdup("outside any mapped file")
           : module->kind == MODULE_KIND_JIT ? xstrdup("in generated code")
                                             : xasprintf("in %s", module->path);
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const struct rest *)a)->label, ((const struct rest *)b)->label);
}

static int compare_rests(const void *a, const void *b)
{
    int order = COMPARE(((const struct rest *)b)->count, ((const struct rest *)a)->count);
    return order ? order : compare_labels(a, b);
}

/* Largest first. Equal labels are added up, which leaves entries with no count at the end. */
static void list_rests(const struct maker *maker, struct rests *rests)
{
    for (size_t reason = 0; reason < REASON_COUNT + maker->run->catalog->modules.count; reason++)
        if (maker->unused[reason])
            vec_push(&rests->list,
                     (struct rest){describe_reason(maker, reason), maker->unused[reason]});
    vec_sort(&rests->list, compare_labels);
    vec_each (rest, &rests->list) {
        if (rest > rests->list.items && !compare_labels(rest - 1, rest)) {
            rest->count += rest[-1].count;
            rest[-1].count = 0;
        }
    }
    vec_sort(&rests->list, compare_rests);
}

static void put_rests(struct buffer *out, const struct maker *maker)
{
    struct rests rests = {0};
    list_rests(maker, &rests);
    u64 elsewhere = 0;
    for (size_t i = 0; i < rests.list.count; i++) {
        struct rest *rest = &rests.list.items[i];
        if (i < LISTED_RESTS && rest->count) {
            put_text(out, i ? "; " : "");
            put_grouped(out, rest->count);
            put_format(out, " %s", rest->label);
        } else {
            elsewhere += rest->count;
        }
        free(rest->label);
    }
    if (elsewhere) {
        put_text(out, "; ");
        put_grouped(out, elsewhere);
        put_text(out, " elsewhere");
    }
    vec_free(&rests.list);
}

static bool explain_emptiness(const struct maker *maker, struct error *error)
{
    const struct target *target = maker->run->target;
    AUTO_BUFFER rests = {0};
    put_rests(&rests, maker);
    return fail(error, "the export would be empty: no taken branch is in %s (build id %s): %s",
                target->path,
                target->build_id.size ? build_id_text(&target->build_id).digits : "none",
                buffer_text(&rests));
}

static void remark_on_use(const struct maker *maker)
{
    u64 all = maker->branches[maker->event];
    AUTO_BUFFER text = {0};
    put_format(&text, "%s: used ", maker->run->target->path);
    put_grouped(&text, maker->used);
    put_text(&text, " of ");
    put_quantity(&text, all, "branch", "branches");
    put_format(&text, " (%.1f%%) and ", 100.0 * (double)maker->used / (double)all);
    put_quantity(&text, maker->used_ranges, "range", "ranges");
    struct notes *remarks = &maker->run->remarks;
    remark(remarks, "%s", buffer_text(&text));
    if (maker->used < all) {
        AUTO_BUFFER rests = {0};
        put_rests(&rests, maker);
        remark(remarks, "the rest: %s", buffer_text(&rests));
    }
    remark_count(remarks,
                 "ranges left out as backward, made up by a repeat or partly outside the binary",
                 maker->impossible_ranges, "");
}

static bool make(struct maker *maker, struct error *error)
{
    for (u32 module = 0; module < maker->run->catalog->modules.count; module++)
        maker->matches[module] = target_match(maker->run->target, module);
    /* With one event there is nothing to choose, and a pass over the counts is saved. */
    if (maker->run->catalog->events.count > 1) {
        export_visit_edges(maker->run, count_branch, maker);
        if (!export_choose_event(maker->run, maker->branches_inside, "branches in the binary",
                                 &maker->event))
            largest_event(maker->run->catalog, maker->branches, &maker->event);
    }
    run_parallel(MIN(maker->run->jobs, 2), 2, gather, maker);
    edges_release(maker->run->shared.edges);
    u64 all = maker->used;
    for (size_t reason = 0; reason < REASON_COUNT + maker->run->catalog->modules.count; reason++)
        all += maker->unused[reason];
    maker->branches[maker->event] = all;
    if (!maker->used)
        return all ? explain_emptiness(maker, error) : export_lacks_branches(maker->run, error);
    remark_on_use(maker);
    return true;
}

bool profile_make(struct profile *profile, struct export_run *run,
                  const struct profile_rules *rules, struct error *error)
{

    size_t modules = run->catalog->modules.count;
    AUTO_FREE enum target_match *matches = xcalloc(modules, sizeof *matches);
    AUTO_FREE u64 *branches = xcalloc(run->catalog->events.count, sizeof *branches);
    AUTO_FREE u64 *inside = xcalloc(run->catalog->events.count, sizeof *inside);
    AUTO_FREE u64 *unused = xcalloc(REASON_COUNT + modules, sizeof *unused);
    struct maker maker = {run, rules, profile, 0, matches, branches, inside, unused};
    return export_settle_edges(run, error) && make(&maker, error);
}
