#include "aggregate/calls.h"

/* A branch that may be a call or an indirect jump. */
struct candidate {
    u64 count;
    enum branch_type type;
    u64 evidence[EVIDENCE_RETURNED_DIRECT + 1]; /* by enum call_evidence */
};

/* The source of one or more candidates. */
struct site {
    u64 taken, targets;
    bool leaves_function; /* by a branch that has no type */
};

struct call_finder {
    struct symbols *symbols;
    MAP(struct pair_key, struct candidate) candidates;
    MAP(struct pair_key, struct site) sites;
};

static bool may_be_shown(enum branch_type type)
{
    return type == BRANCH_UNKNOWN || type == BRANCH_CALL || type == BRANCH_INDIRECT_CALL ||
           type == BRANCH_CONDITIONAL_CALL || type == BRANCH_INDIRECT_JUMP;
}

static bool is_candidate(const struct step *step)
{
    u64 flags = step_branch_flags(step->flags);
    return !(step->flags & (STEP_HAS_NO_BRANCH | STEP_NOT_TAKEN | STEP_ON_CALL_STACK)) &&
           may_be_shown(branch_type(flags)) &&
           branch_speculation(flags) != SPECULATION_WRONG_PATH && place_was_recorded(step->to);
}

static void count_candidate(void *count, const struct step *step,
                            UNUSED const struct step_counts *counts)
{
    *(size_t *)count += is_candidate(step);
}

static void add_candidate(void *context, const struct step *step, const struct step_counts *counts)
{
    struct call_finder *finder = context;
    if (!is_candidate(step))
        return;
    struct candidate *candidate =
        map_put(&finder->candidates, pair_key(step->event, step->from, step->to, false));
    candidate->count += counts->count;
    candidate->type = lower_type(candidate->type, branch_type(step_branch_flags(step->flags)));
    candidate->evidence[step_evidence(step->flags)] += counts->count;
}

static struct site *site_of(struct call_finder *finder, struct pair_key branch)
{
    return map_put(&finder->sites,
                   pair_key(pair_event(branch), pair_first(branch), (struct place){0}, false));
}

/* For a branch with no type. BRANCH_UNKNOWN if it is neither a call nor an indirect jump. */
static enum branch_type infer_type(struct symbols *symbols, struct pair_key branch,
                                   const struct candidate *candidate, const struct site *site)
{
    struct place to = pair_second(branch);
    const struct symbol *callee = symbols_function(symbols, to);
    bool has_many_targets = site->targets > 1;
    u64 as_direct = candidate->evidence[EVIDENCE_RETURNED_DIRECT],
        returned = as_direct + candidate->evidence[EVIDENCE_RETURNED];
    /* A return has many targets too, and now and then the function behind it is called next. */
    u64 returns = has_many_targets && returned > candidate->count / 2 ? returned : as_direct;
    if (callee ? callee->start == to.offset : returns > 4 * candidate->evidence[EVIDENCE_RECURRED])
        return has_many_targets ? BRANCH_INDIRECT_CALL : BRANCH_CALL;
    /* A recursive function's returns stay inside too, but not all of them. */
    return callee && has_many_targets && !site->leaves_function ? BRANCH_INDIRECT_JUMP
                                                                : BRANCH_UNKNOWN;
}

static void add_call(struct calls *calls, struct call_finder *finder, struct pair_key branch,
                     const struct candidate *candidate)
{
    const struct site *site = site_of(finder, branch);
    calls->has_inferred_types |= !candidate->type;
    enum branch_type type =
        candidate->type ? candidate->type : infer_type(finder->symbols, branch, candidate, site);
    if (!type)
        return;
    bool is_indirect = type == BRANCH_INDIRECT_CALL || type == BRANCH_INDIRECT_JUMP;
    struct place from = is_indirect
                            ? pair_first(branch)
                            : function_place(function_at(finder->symbols, pair_first(branch)));
    struct call_count *call = map_put(
        &calls->pairs, pair_key(pair_event(branch), from, pair_second(branch), is_indirect));
    *call = (struct call_count){call->count + candidate->count, is_indirect ? type : BRANCH_CALL,
                                is_indirect ? site->taken : 0, is_indirect ? site->targets : 0};
}

void calls_add_branches(struct calls *calls, const struct edges *edges, struct symbols *symbols)
{
    struct call_finder finder = {symbols};
    /* Growing these maps step by step would take as long as filling them. */
    size_t steps = 0;
    edges_visit_steps(edges, count_candidate, &steps);
    map_reserve(&finder.candidates, steps / 2);
    edges_visit_steps(edges, add_candidate, &finder);
    map_reserve(&finder.sites, map_count(&finder.candidates) / 2);
    map_each (branch, &finder.candidates) {
        struct site *site = site_of(&finder, branch->key);
        site->taken += branch->value.count;
        site->targets++;
        site->leaves_function |=
            !branch->value.type && symbols_function(symbols, pair_first(branch->key)) !=
                                       symbols_function(symbols, pair_second(branch->key));
    }
    map_each (branch, &finder.candidates)
        add_call(calls, &finder, branch->key, &branch->value);
    map_free(&finder.candidates);
    map_free(&finder.sites);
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
