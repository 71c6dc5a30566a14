#include "export/of_edges.h"

#include "views/view.h"

bool export_lacks_branches(const struct export_run *run, struct error *error)
{
    if (run->has_trace && filter_is_empty(run->filter))
        return fail(error, "the export would be empty: the trace gave no branches; it needs its "
                           "code, and a recording without branch=0 and notnt");
    return export_lacks(run, "records of executed branches", BRANCH_REMEDY, error);
}

struct places {
    VEC(struct place) list;
};

static void list_places(void *context, const struct step *step,
                        UNUSED const struct step_counts *counts)
{
    struct places *places = context;
    if (!(step->flags & STEP_HAS_NO_BRANCH))
        vec_push(&places->list, step->from);
    vec_push(&places->list, step->to);
    if (step->flags & STEP_HAS_RANGE)
        vec_push(&places->list, step->end);
}

bool export_settle_edges(struct export_run *run, struct error *error)
{
    const struct edges *edges = run->shared.edges;
    struct places places = {0};
    if (code_filter_has_symbols(filter_of_code(run->filter)))
        edges_visit_steps(edges, list_places, &places);
    code_filter_offer(filter_of_code(run->filter), places.list.items, places.list.count);
    vec_free(&places.list);
    remark_count(&run->remarks,
                 "entries of LBR call stacks left out, since they do not count executions",
                 edges_call_stack_entries(edges), "");
    return !edges_are_empty(edges) || export_lacks_branches(run, error);
}

struct filtered_visit {
    const struct code_filter *filter;
    edge_visitor *visit;
    void *context;
};

static void visit_if_accepted(void *context, u32 event, const struct edge *edge)
{
    const struct filtered_visit *inner = context;
    if (code_filter_accepts_place(inner->filter, edge->from) ||
        code_filter_accepts_place(inner->filter, edge->to))
        inner->visit(inner->context, event, edge);
}

void export_visit_edges(const struct export_run *run, edge_visitor *visit, void *context)
{
    struct filtered_visit inner = {filter_of_code(run->filter), visit, context};
    if (code_filter_has_places(inner.filter))
        edges_visit_parts(run->shared.edges, visit_if_accepted, &inner);
    else
        edges_visit_parts(run->shared.edges, visit, context);
}
