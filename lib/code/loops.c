/*
 * A depth-first search numbers the nodes. An edge to an ancestor closes a loop, whose body is what
 * reaches that edge backwards without leaving the ancestor's subtree. Headers are taken deepest
 * first, and each finished loop is merged into its header, so an outer loop steps over it at once.
 *
 * Sampled flow has pieces that no known edge leads to. Each starts a search of its own, and its
 * edges into earlier pieces are ignored, since they would look like further entries of a loop.
 */
#include "code/loops.h"

#define NONE UINT32_MAX

struct node {
    u32 first_out, first_in; /* lists of edges */
    u32 number, last;        /* its subtree has the numbers from one to the other; 0 is unseen */
    u32 piece;
    u32 merged_into; /* itself, until it is part of a finished loop */
};

struct link {
    u32 next_out, next_in;
};

struct finder {
    const struct flow_edge *edges;
    struct node *nodes;
    struct link *links; /* by edge */
    VEC(u32) order, pending;
    struct loops loops;
};

static void link_in(struct finder *finder, u32 edge, u32 node)
{
    finder->links[edge].next_in = finder->nodes[node].first_in;
    finder->nodes[node].first_in = edge;
}

static void discover(struct finder *finder, u32 node, u32 piece)
{
    vec_push(&finder->order, node);
    vec_push(&finder->pending, node);
    finder->nodes[node].number = (u32)finder->order.count;
    finder->nodes[node].piece = piece;
}

static void search(struct finder *finder, u32 root)
{
    discover(finder, root, root);
    while (finder->pending.count) {
        struct node *node = &finder->nodes[*vec_last(&finder->pending)];
        u32 edge = node->first_out;
        if (edge == NONE) {
            node->last = (u32)finder->order.count;
            finder->pending.count--;
            continue;
        }
        node->first_out = finder->links[edge].next_out;
        u32 next = finder->edges[edge].to;
        if (!finder->nodes[next].number)
            discover(finder, next, root);
        if (finder->nodes[next].piece == root)
            link_in(finder, edge, next);
    }
}

static u32 representative(struct node *nodes, u32 node)
{
    while (nodes[node].merged_into != node)
        node = nodes[node].merged_into = nodes[nodes[node].merged_into].merged_into;
    return node;
}

static bool descends(const struct finder *finder, u32 node, u32 ancestor)
{
    u32 number = finder->nodes[node].number;
    return number >= finder->nodes[ancestor].number && number <= finder->nodes[ancestor].last;
}

/* Adds the node, or the finished loop that holds it, to the loop that is being gathered. */
static void absorb(struct finder *finder, u32 node, u32 header)
{
    node = representative(finder->nodes, node);
    if (node == header)
        return;
    finder->nodes[node].merged_into = header;
    u32 *inner = &finder->loops.innermost[node];
    *(*inner == NO_LOOP ? inner : &finder->loops.list.items[*inner].parent) =
        (u32)finder->loops.list.count;
    vec_push(&finder->pending, node);
}

/* Follows the edges into a member. Those from outside the loop are left to its header. */
static bool follow_edges_in(struct finder *finder, u32 member, struct loop *loop)
{
    bool comes_from_inside = false;
    u32 edge = finder->nodes[member].first_in;
    finder->nodes[member].first_in = NONE;
    for (u32 next; edge != NONE; edge = next) {
        const struct flow_edge *in = &finder->edges[edge];
        next = finder->links[edge].next_in;
        if (descends(finder, in->from, loop->header)) {
            comes_from_inside = true;
            loop->repeats += member == loop->header ? in->count : 0;
            absorb(finder, in->from, loop->header);
        } else {
            loop->side_entries += member == loop->header ? 0 : in->count;
            link_in(finder, edge, loop->header);
        }
    }
    return comes_from_inside;
}

static void gather_loop(struct finder *finder, u32 header)
{
    struct loop loop = {header, NO_LOOP};
    if (!follow_edges_in(finder, header, &loop))
        return;
    while (finder->pending.count)
        follow_edges_in(finder, finder->pending.items[--finder->pending.count], &loop);
    finder->loops.innermost[header] = (u32)finder->loops.list.count;
    vec_push(&finder->loops.list, loop);
}

struct loops find_loops(const struct flow_graph *graph)
{
    AUTO_FREE struct node *nodes = xcalloc(graph->node_count, sizeof *nodes);
    AUTO_FREE struct link *links = xcalloc(graph->edges.count, sizeof *links);
    struct finder finder = {graph->edges.items, nodes, links,
                            .loops.innermost = xcalloc(graph->node_count, sizeof(u32))};
    for (u32 node = 0; node < graph->node_count; node++) {
        nodes[node] = (struct node){NONE, NONE, .merged_into = node};
        finder.loops.innermost[node] = NO_LOOP;
    }
    for (u32 edge = (u32)graph->edges.count; edge--;) {
        links[edge].next_out = nodes[finder.edges[edge].from].first_out;
        nodes[finder.edges[edge].from].first_out = edge;
    }
    for (u32 node = 0; node < graph->node_count; node++)
        if (!nodes[node].number)
            search(&finder, node);
    for (size_t i = finder.order.count; i--;)
        gather_loop(&finder, finder.order.items[i]);
    struct loop *list = finder.loops.list.items;
    for (size_t i = finder.loops.list.count; i--;)
        list[i].depth = list[i].parent == NO_LOOP ? 0 : list[list[i].parent].depth + 1;
    vec_free(&finder.order);
    vec_free(&finder.pending);
    return finder.loops;
}

void loops_free(struct loops *loops)
{
    vec_free(&loops->list);
    free(loops->innermost);
}
