#include "aggregate/calls.h"

#include "base/workers.h"

/* A branch that may be a call or an indirect jump. */
struct candidate {
    u64 count;
    enum branch_type type;
    /* For one with no type: whether it is a call, if its source has one target and if it has many.
     */
    bool is_call[2];
    const struct symbol *callee;
};

struct candidate_sum {
    struct candidate candidate;
    u64 evidence[EVIDENCE_RETURNED_DIRECT + 1]; /* by enum call_evidence */
};

/* The source of one or more candidates. */
struct site {
    u64 taken, targets;
    bool leaves_function; /* by a branch that has no type */
};

struct candidates {
    VEC(struct keyed_candidate {
        struct pair_key key;
        struct candidate value;
    }) list;
};

struct found_calls {
    VEC(struct keyed_call {
        struct pair_key key;
        struct call_count value;
    }) list;
    bool has_inferred_types;
};

struct sites {
    MAP(struct pair_key, struct site) map;
};

struct call_finder {
    struct symbols *symbols;
    struct calls *calls;
    /* The sites of one part are few enough to stay in a core's cache. */
    struct candidates by_source[PARTITIONS];
    struct found_calls found[PARTITIONS];
};

static bool may_be_shown(enum branch_type type)
{
    return type == BRANCH_UNKNOWN || type == BRANCH_CALL || type == BRANCH_INDIRECT_CALL ||
           type == BRANCH_CONDITIONAL_CALL || type == BRANCH_INDIRECT_JUMP;
}

static bool key_of_candidate(UNUSED const void *context, const struct step *step,
                             struct pair_key *key)
{
    u64 flags = step_branch_flags(step->flags);
    *key = pair_key(step->event, step->from, step->to, false);
    return !(step->flags & (STEP_HAS_NO_BRANCH | STEP_NOT_TAKEN | STEP_ON_CALL_STACK)) &&
           may_be_shown(branch_type(flags)) &&
           branch_speculation(flags) != SPECULATION_WRONG_PATH && place_was_recorded(step->to);
}

static void add_to_candidate(void *into, const struct step *step, const struct step_counts *counts)
{
    struct candidate_sum *sum = into;
    sum->candidate.count += counts->count;
    sum->candidate.type =
        lower_type(sum->candidate.type, branch_type(step_branch_flags(step->flags)));
    sum->evidence[step_evidence(step->flags)] += counts->count;
}

static void weigh_candidate(const void *context, struct pair_key branch, void *into)
{
    const struct call_finder *finder = context;
    struct candidate_sum *sum = into;
    struct candidate *candidate = &sum->candidate;
    if (candidate->type)
        return;
    struct place to = pair_second(branch);
    const struct symbol *callee = candidate->callee = symbols_function(finder->symbols, to);
    u64 as_direct = sum->evidence[EVIDENCE_RETURNED_DIRECT],
        returned = as_direct + sum->evidence[EVIDENCE_RETURNED];
    for (int has_many_targets = 0; has_many_targets < 2; has_many_targets++) {
        /* A return has many targets too, and now and then the function behind it is called next. */
        u64 returns = has_many_targets && returned > candidate->count / 2 ? returned : as_direct;
        candidate->is_call[has_many_targets] =
            callee ? callee->start == to.offset : returns > 4 * sum->evidence[EVIDENCE_RECURRED];
    }
}

static void keep_candidate(void *context, struct pair_key branch, const void *sum)
{
    struct call_finder *finder = context;
    vec_push(&finder->by_source[step_partition(branch.first)].list,
             (struct keyed_candidate){branch, ((const struct candidate_sum *)sum)->candidate});
}

static struct site *site_of(struct sites *sites, struct pair_key branch)
{
    return map_put(&sites->map,
                   pair_key(pair_event(branch), pair_first(branch), (struct place){0}, false));
}

/* For a branch with no type. BRANCH_UNKNOWN if it is neither a call nor an indirect jump. */
static enum branch_type infer_type(const struct candidate *candidate, const struct site *site)
{
    bool has_many_targets = site->targets > 1;
    if (candidate->is_call[has_many_targets])
        return has_many_targets ? BRANCH_INDIRECT_CALL : BRANCH_CALL;
    /* A recursive function's returns stay inside too, but not all of them. */
    return candidate->callee && has_many_targets && !site->leaves_function ? BRANCH_INDIRECT_JUMP
                                                                           : BRANCH_UNKNOWN;
}

static void find_call(struct found_calls *found, struct symbols *symbols, const struct site *site,
                      struct pair_key branch, const struct candidate *candidate)
{
    found->has_inferred_types |= !candidate->type;
    enum branch_type type = candidate->type ? candidate->type : infer_type(candidate, site);
    if (!type)
        return;
    bool is_indirect = type == BRANCH_INDIRECT_CALL || type == BRANCH_INDIRECT_JUMP;
    struct place from =
        is_indirect ? pair_first(branch) : function_place(function_at(symbols, pair_first(branch)));
    struct call_count call = {candidate->count, is_indirect ? type : BRANCH_CALL,
                              is_indirect ? site->taken : 0, is_indirect ? site->targets : 0};
    vec_push(&found->list,
             (struct keyed_call){
                 pair_key(pair_event(branch), from, pair_second(branch), is_indirect), call});
}

static void find_calls(void *context, UNUSED unsigned worker, size_t part, UNUSED size_t slot)
{
    struct call_finder *finder = context;
    struct candidates candidates = finder->by_source[part];
    struct sites sites = {0};
    vec_each (branch, &candidates.list) {
        struct site *site = site_of(&sites, branch->key);
        site->taken += branch->value.count;
        site->targets++;
    }
    vec_each (branch, &candidates.list) {
        struct site *site = site_of(&sites, branch->key);
        if (site->targets > 1 && !branch->value.type)
            site->leaves_function |=
                symbols_function(finder->symbols, pair_first(branch->key)) != branch->value.callee;
    }
    struct found_calls found = {0};
    vec_each (branch, &candidates.list)
        find_call(&found, finder->symbols, site_of(&sites, branch->key), branch->key,
                  &branch->value);
    finder->found[part] = found;
    map_free(&sites.map);
    vec_free(&candidates.list);
}

static bool add_calls(void *context, size_t part, UNUSED size_t slot)
{
    struct call_finder *finder = context;
    struct found_calls *found = &finder->found[part];
    finder->calls->has_inferred_types |= found->has_inferred_types;
    vec_each (more, &found->list) {
        struct call_count *call = map_put(&finder->calls->pairs, more->key);
        more->value.count += call->count;
        *call = more->value;
    }
    vec_free(&found->list);
    return true;
}

void calls_add_branches(struct calls *calls, const struct edges *edges, struct symbols *symbols)
{
    static const struct step_summer summer = {sizeof(struct candidate_sum), key_of_candidate,
                                              add_to_candidate, weigh_candidate, keep_candidate};
    struct call_finder finder = {symbols, calls};
    edges_sum(edges, &summer, &finder);
    run_pipeline(edges_jobs(edges), PARTITIONS, &(struct pipeline){find_calls, add_calls, &finder});
}

void calls_add_frames(struct calls *calls, const struct stack_tree *tree)
{
    struct open_pair {
        u32 depth;
        struct pair_key key;
    };
    VEC(struct open_pair) path = {0};
    MAP(struct pair_key, size_t) open = {0}; /* how often each is on the path */
    AUTO_FREE u32 *order = stack_tree_order(tree, NULL, NULL);
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct stack_node *node = &tree->nodes.items[order[i]];
        for (; path.count && vec_last(&path)->depth >= node->depth; path.count--)
            --*map_put(&open, vec_last(&path)->key);
        if (node->depth < 2 || tree->nodes.items[node->parent].function.kind == FUNCTION_TRUNCATED)
            continue;
        struct pair_key key = pair_key(node_event(tree, node),
                                       function_place(tree->nodes.items[node->parent].function),
                                       function_place(node->function), false);
        if (!(*map_put(&open, key))++)
            map_put(&calls->pairs, key)->count += node->total.samples;
        vec_push(&path, (struct open_pair){node->depth, key});
    }
    vec_free(&path);
    map_free(&open);
}
