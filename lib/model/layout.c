#include "model/layout.h"

void layouts_free(struct layouts *layouts)
{
    vec_free(&layouts->nodes);
    vec_free(&layouts->regions);
}

static const struct region *region_of(const struct layouts *layouts, u32 node)
{
    return &layouts->regions.items[layouts->nodes.items[node].region];
}

/* The trees are treaps, ordered by address. Priorities are seeded so that no input can skew them.
 */
static u64 priority(const struct layouts *layouts, u32 node)
{
    u64 hash = (region_of(layouts, node)->start ^ layouts->seed) * 0x9e3779b97f4a7c15;
    return (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
}

static u32 add_node(struct layouts *layouts, struct layout_node node)
{
    vec_push(&layouts->nodes, node);
    return (u32)layouts->nodes.count - 1;
}

static u32 with_children(struct layouts *layouts, u32 node, u32 left, u32 right)
{
    struct layout_node *old = &layouts->nodes.items[node];
    if (old->left == left && old->right == right)
        return node;
    if (node < layouts->frozen)
        return add_node(layouts, (struct layout_node){old->region, left, right});
    old->left = left;
    old->right = right;
    return node;
}

struct halves {
    u32 below, rest;
};

/* By the regions' starts. */
static struct halves split(struct layouts *layouts, u32 tree, u64 address)
{
    if (!tree)
        return (struct halves){0, 0};
    struct layout_node node = layouts->nodes.items[tree];
    if (region_of(layouts, tree)->start < address) {
        struct halves right = split(layouts, node.right, address);
        return (struct halves){with_children(layouts, tree, node.left, right.below), right.rest};
    }
    struct halves left = split(layouts, node.left, address);
    return (struct halves){left.below, with_children(layouts, tree, left.rest, node.right)};
}

static u32 join(struct layouts *layouts, u32 low, u32 high)
{
    if (!low || !high)
        return low | high;
    struct layout_node a = layouts->nodes.items[low], b = layouts->nodes.items[high];
    if (priority(layouts, low) > priority(layouts, high))
        return with_children(layouts, low, a.left, join(layouts, a.right, high));
    return with_children(layouts, high, join(layouts, low, b.left), b.right);
}

static u32 append(struct layouts *layouts, u32 tree, struct region region)
{
    if (region.start >= region.end)
        return tree;
    vec_push(&layouts->regions, region);
    struct layout_node node = {(u32)layouts->regions.count - 1};
    return join(layouts, tree, add_node(layouts, node));
}

bool layout_find(const struct layouts *layouts, u32 layout, u64 address, struct region *found)
{
    while (layout) {
        const struct layout_node *node = &layouts->nodes.items[layout];
        const struct region *region = region_of(layouts, layout);
        if (address < region->start) {
            found->end = MIN(found->end, region->start);
            layout = node->left;
        } else if (address >= region->end) {
            found->start = MAX(found->start, region->end);
            layout = node->right;
        } else {
            *found = (struct region){MAX(found->start, region->start), MIN(found->end, region->end),
                                     region->bias, region->module, region->flags};
            return true;
        }
    }
    return false;
}

u32 layout_insert(struct layouts *layouts, u32 layout, struct region region)
{
    if (region.start >= region.end)
        return layout;
    if (!layouts->nodes.count) {
        add_node(layouts, (struct layout_node){0});
        layouts->seed = (uintptr_t)layouts->nodes.items * 0xd6e8feb86659fd93;
    }
    /* What remains of the regions that the new one's two ends fall in. */
    struct region head = {.end = UINT64_MAX}, tail = head;
    if (!layout_find(layouts, layout, region.start, &head))
        head.start = region.start;
    if (!layout_find(layouts, layout, region.end - 1, &tail))
        tail.end = region.end;
    head.end = region.start;
    tail.start = region.end;

    struct halves parts = split(layouts, layout, head.start);
    u32 above = split(layouts, parts.rest, region.end).rest;
    u32 tree = append(layouts, append(layouts, parts.below, head), region);
    return join(layouts, append(layouts, tree, tail), above);
}
