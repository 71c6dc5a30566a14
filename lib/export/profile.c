#include "export/profile.h"

#include "base/workers.h"

struct maker {
    struct usage usage; /* of branches */
    const struct profile_rules *rules;
    struct profile *profile;
    u32 event;
    u64 *branches, *branches_inside; /* by event */
    bool samples_operations;         /* each as likely as any other, be it a branch or not */
    bool has_ranges;                 /* some event has, in the binary */

    bool judges_repeats;
    struct repeats repeats;
    VEC(struct edge) repeated; /* ranges that a repeated newest entry may have made up */
    u64 ranges, impossible_ranges;
    struct range_faults faults; /* among `ranges` */
};

void profile_request(struct export_run *run)
{
    edges_require(run->shared.edges, EDGES_RANGES | EDGES_OVER_KERNEL);
}

void profile_request_with_samples(struct export_run *run)
{
    profile_request(run);
    sampled_request(run);
}

void profile_free(struct profile *profile)
{
    vec_free(&profile->branches.list);
    vec_free(&profile->ranges.list);
    vec_free(&profile->samples.addresses.list);
}

static bool is_inside(const struct maker *maker, struct place place, u64 *address)
{
    *address = maker->rules->outside;
    return is_in_binary(&maker->usage, place, address);
}

/* For a kernel's own profile, its modules and user code are just other files. */
static bool in_kernel(const struct maker *maker, struct place place)
{
    const struct export_run *run = maker->usage.run;
    return !run->target->is_kernel && module_is_kernel(catalog_module(run->catalog, place.module));
}

static void count_edge(void *context, u32 event, const struct edge *edge)
{
    struct maker *maker = context;
    u64 address;
    bool touches = is_inside(maker, edge->from, &address) || is_inside(maker, edge->to, &address);
    if (edge->is_range) {
        maker->has_ranges |= touches;
        return;
    }
    maker->branches[event] += edge->count;
    maker->branches_inside[event] += touches ? edge->count : 0;
}

static void take_branch(void *context, u32 event, const struct edge *edge)
{
    struct maker *maker = context;
    if (edge->is_range || event != maker->event)
        return;
    const struct profile_rules *rules = maker->rules;
    struct address_pair pair = {.count = edge->count, .mispredicts = edge->mispredicts};
    bool from_inside = is_inside(maker, edge->from, &pair.from);
    bool to_inside = is_inside(maker, edge->to, &pair.to);
    bool kernel = in_kernel(maker, edge->from) || in_kernel(maker, edge->to);
    size_t reason;
    if (branch_speculation(edge->flags) == SPECULATION_WRONG_PATH)
        reason = REASON_WRONG_PATH;
    else if (edge->flags & BRANCH_NOT_TAKEN)
        reason = REASON_NOT_TAKEN;
    else if (kernel && (rules->skips_kernel || rules->check == CHECK_EXACTLY || !to_inside))
        reason = REASON_KERNEL;
    else if (!to_inside && !from_inside)
        reason = reason_of_place(&maker->usage, edge->from);
    else if (!to_inside && !rules->keeps_exits)
        reason = REASON_EXIT;
    else {
        vec_push(&maker->profile->branches.list, pair);
        maker->usage.used += edge->count;
        return;
    }
    maker->usage.unused[reason] += edge->count;
}

/* Only hardware that samples single operations says where such a branch led: SPE, but not IBS. */
static void take_not_taken(void *context, u32 event, const struct edge *edge)
{
    struct maker *maker = context;
    struct address_pair pair = {.count = edge->count, .mispredicts = edge->mispredicts};
    if (edge->is_range || event != maker->event || !(edge->flags & BRANCH_NOT_TAKEN) ||
        branch_speculation(edge->flags) == SPECULATION_WRONG_PATH ||
        !is_inside(maker, edge->from, &pair.from) || !is_inside(maker, edge->to, &pair.to) ||
        pair.to <= pair.from)
        return;
    maker->samples_operations = true;
    if (!maker->rules->takes_not_taken)
        return;
    vec_push(&maker->profile->branches.list, pair);
    maker->profile->has_not_taken = true;
    maker->usage.used += edge->count;
    maker->usage.unused[REASON_NOT_TAKEN] -= edge->count;
}

static void add_range(struct maker *maker, const struct edge *edge, bool may_have_run)
{
    struct address_pair pair = {.count = edge->count};
    bool from_inside = is_inside(maker, edge->from, &pair.from);
    bool to_inside = is_inside(maker, edge->to, &pair.to);
    if (from_inside && to_inside && may_have_run && pair.from <= pair.to) {
        if (maker->rules->check)
            pair.enters_kernel = edge->enters_kernel;
        else
            is_inside(maker, edge->entered_from, &pair.entered_from);
        vec_push(&maker->profile->ranges.list, pair);
        maker->ranges += edge->count;
    } else if (from_inside || to_inside) {
        maker->impossible_ranges += edge->count;
    }
}

static void take_range(void *context, u32 event, const struct edge *edge)
{
    struct maker *maker = context;
    if (!edge->is_range || event != maker->event)
        return;
    if (maker->rules->skips_kernel ? edge->enters_kernel || in_kernel(maker, edge->entered_from)
                                   : edge->spans_kernel)
        return;
    if (maker->judges_repeats && same_place(edge->entered_from, edge->to))
        repeats_add(&maker->repeats, edge->from, edge->to, edge->is_repeat, edge->count);
    enum range_verdict verdict = judge_edge(edge);
    if (verdict == RANGE_REPEATED && maker->judges_repeats)
        vec_push(&maker->repeated, *edge);
    else
        add_range(maker, edge, verdict == RANGE_RAN || verdict == RANGE_REPEATED);
}

static void settle_repeats(struct maker *maker)
{
    vec_each (edge, &maker->repeated)
        add_range(maker, edge, range_really_ran(&maker->repeats, edge->from, edge->to, true));
    vec_free(&maker->repeated);
    repeats_free(&maker->repeats);
}

/* Ranges and branches each take a thread. Each fills a copy, so that they share no cache line. */
static void gather(void *context, UNUSED unsigned worker, size_t wants_branches)
{
    struct maker *shared = context;
    struct profile profile = {0};
    const struct usage *usage = &shared->usage;
    struct maker own = {{usage->run, usage->matches, usage->unused},
                        shared->rules,
                        &profile,
                        shared->event,
                        .judges_repeats = shared->judges_repeats};
    export_visit_edges(usage->run, wants_branches ? take_branch : take_range, &own);
    if (wants_branches) {
        sort_pairs(&profile.branches);
        merge_pairs(&profile.branches);
        shared->profile->branches = profile.branches;
        shared->usage.used = own.usage.used;
    } else {
        settle_repeats(&own);
        sort_pairs(&profile.ranges);
        shared->profile->ranges = profile.ranges;
        shared->ranges = own.ranges;
        shared->impossible_ranges = own.impossible_ranges;
    }
}

static void choose_event(struct maker *maker)
{
    struct export_run *run = maker->usage.run;
    size_t events = run->catalog->events.count;
    /* With one event there is nothing to choose, and a pass over the counts is saved. */
    if (events == 1)
        return;
    AUTO_FREE u64 *all = xcalloc(events, sizeof *all), *inside = xcalloc(events, sizeof *inside);
    maker->branches = all;
    maker->branches_inside = inside;
    export_visit_edges(run, count_edge, maker);
    bool is_usable = maker->has_ranges || maker->rules->takes_branches_alone;
    if (!is_usable || !export_choose_event(run, inside, "branches in the binary", &maker->event))
        largest_event(run->catalog, all, &maker->event);
    maker->branches = maker->branches_inside = NULL;
}

static void take_edges(struct maker *maker)
{
    struct export_run *run = maker->usage.run;
    enum range_check check = maker->rules->check;
    /* llvm-profgen leaves false repeats to its check of the code, where there can be one. */
    maker->judges_repeats = check == CHECK_EXACTLY || (check && !can_check_ranges(run->target));
    choose_event(maker);
    run_parallel(MIN(run->jobs, 2), 2, gather, maker);
    /* Ranges would count the same fall-throughs again. */
    if (!maker->ranges && maker->usage.unused[REASON_NOT_TAKEN]) {
        export_visit_edges(run, take_not_taken, maker);
        sort_pairs(&maker->profile->branches);
        merge_pairs(&maker->profile->branches);
    }
    edges_release(run->shared.edges);
    if (check)
        maker->faults = check_ranges(&maker->profile->ranges, run->target, check, run->jobs);
}

static void remark_on_edges(const struct maker *maker)
{
    const struct range_faults *faults = &maker->faults;
    struct notes *remarks = &maker->usage.run->remarks;
    AUTO_BUFFER ending = {0};
    put_text(&ending, " and ");
    put_quantity(&ending, maker->ranges - faults->crossing - faults->misplaced, "range", "ranges");
    remark_on_usage(&maker->usage, "branch", "branches", buffer_text(&ending));
    remark_count(remarks,
                 "ranges left out as backward, made up by a repeat or partly outside the binary",
                 maker->impossible_ranges, "");
    remark_count(remarks, "ranges left out because they cross a call, a return or a jump",
                 faults->crossing, "");
    remark_count(remarks, "ranges left out because an end does not fit the instructions",
                 faults->misplaced, "; is this the build that was recorded?");
    remark_count(remarks, "ranges used without a check against the code", faults->unchecked,
                 maker->usage.run->target->is_kernel ? ", since a kernel patches itself" : "");
}

/* If it fails, the error is about the samples only where there was nothing else. */
static bool take_samples(struct profile *profile, struct export_run *run, bool has_edges,
                         struct error *error)
{
    AUTO_USAGE usage = usage_for(run);
    profile_free(profile);
    profile->samples = take_plain_samples(&usage);
    if (!usage.used)
        return !has_edges && !run->has_trace && usage_total(&usage) &&
               explain_no_usage(&usage, "sample", error);
    remark_on_usage(&usage, "sample", "samples", "");
    remark(&run->remarks, "warning: plain samples make a coarser profile, which shows where time "
                          "went and not how often code ran; where the CPU can, record with: perf "
                          "record -j any");
    return true;
}

/* Each sampled operation is a range of one instruction, on the same scale as the sampled branches.
 */
static bool take_operations(const struct maker *maker)
{
    struct export_run *run = maker->usage.run;
    AUTO_USAGE usage = usage_for(run);
    struct sampled sampled = take_plain_samples(&usage);
    bool is_usable = usage.used && sampled.event == maker->event;
    bool are_all_branches = true;
    for (size_t i = 0; is_usable && i < sampled.addresses.list.count; i++) {
        struct address_pair range = sampled.addresses.list.items[i];
        struct instruction instruction = {.length = 1};
        target_instruction(run->target, range.from, &instruction);
        are_all_branches &= instruction.type != BRANCH_UNKNOWN;
        range.to = range.from;
        range.last_length = instruction.length;
        vec_push(&maker->profile->ranges.list, range);
    }
    vec_free(&sampled.addresses.list);
    if (is_usable) {
        remark_on_usage(&usage, "sampled operation", "sampled operations", "");
        remark(&run->remarks, "%s",
               are_all_branches
                   ? "warning: only branches were sampled, so all other code seems cold; record "
                     "without branch_filter"
                   : "code is counted by its sampled operations, so the recording must have kept "
                     "every kind");
    }
    return is_usable;
}

/* Whether the edges are a profile. If not, the error says why. */
static bool judge_edges(const struct maker *maker, struct error *error)
{
    const struct export_run *run = maker->usage.run;
    if (!maker->usage.used)
        return usage_total(&maker->usage) ? explain_no_usage(&maker->usage, "taken branch", error)
                                          : export_lacks_branches(run, error);
    if (maker->ranges || maker->impossible_ranges || maker->rules->takes_branches_alone)
        remark_on_edges(maker);
    if (maker->profile->ranges.list.count || (!maker->ranges && maker->rules->takes_branches_alone))
        return true;
    if (maker->ranges)
        return fail(error, "the export would be empty: no range fits the code of %s",
                    run->target->path);
    return fail(error, "the export would be empty: lines are counted by ranges, which need "
                       "unfiltered branch history, as from perf record -b");
}

bool profile_make(struct profile *profile, struct export_run *run,
                  const struct profile_rules *rules, struct error *error)
{
    if (rules->takes_samples || rules->takes_operations)
        sampled_offer_places(run);
    bool has_edges = export_settle_edges(run, error);
    struct maker maker = {usage_for(run), rules, profile};
    if (has_edges)
        take_edges(&maker);
    bool is_made =
        (rules->takes_operations && maker.samples_operations && take_operations(&maker)) ||
        (has_edges && judge_edges(&maker, error));
    if (rules->takes_samples && maker.ranges)
        remark_count(&run->remarks, "samples in the binary left out for lack of branch history",
                     count_plain_samples(&maker.usage), "");
    else if (rules->takes_samples && !is_made)
        is_made = take_samples(profile, run, has_edges, error);
    usage_free(&maker.usage);
    return is_made;
}
