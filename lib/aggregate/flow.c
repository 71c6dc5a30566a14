#include "aggregate/flow.h"

/* With prefixes, a call and its operand take up to this many bytes. */
enum {
    LONGEST_CALL = 9
};

static int compare_ran_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    int order = a->event != b->event ? COMPARE(a->event, b->event) : order_places(a->to, b->to);
    order = order ? order : order_places(a->end, b->end);
    order = order ? order : order_places(a->from, b->from);
    return order ? order : COMPARE(a->flags, b->flags);
}

void sort_ran_steps(struct ran_step *steps, size_t count)
{
    if (count > 1)
        qsort(steps, count, sizeof *steps, compare_ran_steps);
}

enum edge_role {
    ROLE_UNTOLD,
    ROLE_JUMP,
    ROLE_CALL,
    ROLE_RETURN,
};

/* What only the making of the graph needs to know of a block. */
struct block_notes {
    u64 starts, ends;           /* of ranges */
    u64 to_kernel, from_kernel; /* those among them */
    u64 resumed;                /* the interrupts here that are not yet taken out of the branches */
    bool may_call; /* a range ends here that is not known to end in a jump or a return */
};

struct builder {
    const struct disassembler *disassembler;
    struct observed_flow flow;
    struct block_notes *notes; /* by node */
};

static int compare_blocks(const void *a, const void *b)
{
    return order_places(((const struct flow_block *)a)->start,
                        ((const struct flow_block *)b)->start);
}

static void cut_blocks(struct observed_flow *flow, const struct ran_step *steps, size_t count)
{
    MAP(struct place_key, bool) cuts = {0};
    for (size_t i = 0; i < count; i++) {
        const struct step *step = &steps[i].step;
        map_put(&cuts, place_key(step->to));
        map_put(&cuts, {step->end.module, add_saturating(step->end.offset, 1)});
    }
    vec_push(&flow->blocks, (struct flow_block){0});
    map_each (cut, &cuts)
        vec_push(&flow->blocks, (struct flow_block){key_place(cut->key)});
    map_free(&cuts);
    struct flow_block *blocks = flow->blocks.items;
    qsort(blocks + 1, flow->blocks.count - 1, sizeof *blocks, compare_blocks);
    for (size_t i = 1; i + 1 < flow->blocks.count; i++)
        if (blocks[i].start.module == blocks[i + 1].start.module)
            blocks[i].size = blocks[i + 1].start.offset - blocks[i].start.offset;
    flow->graph.node_count = (u32)flow->blocks.count;
}

/* The last one that starts at or before the place, or 0. */
static u32 node_at(const struct observed_flow *flow, struct place place)
{
    u32 low = 0;
    for (u32 high = flow->graph.node_count; high - low > 1;) {
        u32 middle = low + (high - low) / 2;
        if (order_places(flow->blocks.items[middle].start, place) <= 0)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* 0 unless a range was seen to run there. */
static u32 running_node_at(const struct observed_flow *flow, struct place place)
{
    u32 node = node_at(flow, place);
    return flow->blocks.items[node].executions ? node : 0;
}

static bool leaves_kernel(const struct step *step)
{
    return is_kernel_address(step->from.offset) && !is_kernel_address(step->to.offset);
}

/*
 * An interrupted instruction ends one range and starts another, but runs once. A system call is
 * told apart by where the kernel returns to: the instruction behind it, which is another block.
 */
static void join_interrupted_ranges(struct block_notes *notes)
{
    notes->resumed = MIN(notes->to_kernel, notes->from_kernel);
    notes->starts -= notes->resumed;
    notes->ends -= notes->resumed;
}

/* Each range adds at its first block and takes away behind its last, and one sweep sums that up. */
static void count_blocks(struct builder *builder, const struct ran_step *steps, size_t count)
{
    struct observed_flow *flow = &builder->flow;
    AUTO_FREE double *density_changes = xcalloc(flow->blocks.count + 1, sizeof *density_changes);
    for (size_t i = 0; i < count; i++) {
        const struct step *step = &steps[i].step;
        u32 first = node_at(flow, step->to), last = node_at(flow, step->end);
        builder->notes[first].starts += steps[i].counts.count;
        builder->notes[last].ends += steps[i].counts.count;
        builder->notes[last].may_call = true;
        builder->notes[first].from_kernel += leaves_kernel(step) ? steps[i].counts.count : 0;
        builder->notes[last].to_kernel +=
            step->flags & STEP_ENTERS_KERNEL ? steps[i].counts.count : 0;
        double density =
            estimated_cycles(&steps[i].counts) / ((double)(step->end.offset - step->to.offset) + 1);
        density_changes[first] += density;
        density_changes[last + 1] -= density;
    }
    u64 running = 0;
    double density = 0;
    for (u32 node = 1; node < flow->blocks.count; node++) {
        struct flow_block *block = &flow->blocks.items[node];
        density += density_changes[node];
        join_interrupted_ranges(&builder->notes[node]);
        block->executions = running + builder->notes[node].starts;
        running = block->executions - builder->notes[node].ends;
        block->cycles = block->executions ? MAX(density, 0) * (double)block->size : 0;
        if (running && node + 1 < flow->blocks.count)
            vec_push(&flow->graph.edges, (struct flow_edge){node, node + 1, running});
    }
}

static enum edge_role role_of_type(enum branch_type type)
{
    if (type_is_jump(type))
        return ROLE_JUMP;
    return type == BRANCH_RETURN || type == BRANCH_CONDITIONAL_RETURN || type == BRANCH_SYSRET ||
                   type == BRANCH_EXCEPTION_RETURN
               ? ROLE_RETURN
               : ROLE_CALL;
}

/* By the best evidence that there is: the record, the code, the flow, and then the symbols. */
static enum edge_role role_of(const struct builder *builder, const struct step *step, u32 source)
{
    enum branch_type type = branch_type(step_branch_flags(step->flags));
    if (type)
        return role_of_type(type);
    struct code code = code_at(builder->disassembler, step->from);
    struct instruction instruction;
    if (next_instruction(&code, &instruction))
        return role_of_type(instruction.type);
    bool is_conditional =
        source && builder->flow.blocks.items[source].executions > builder->notes[source].ends;
    if (step->from.module == step->to.module && is_conditional)
        return ROLE_JUMP;
    struct symbols *symbols = builder->disassembler->symbols;
    const struct symbol *target = symbols_function(symbols, step->to);
    if (!target)
        return same_place(step->from, step->end) ? ROLE_JUMP : ROLE_UNTOLD;
    return target->start == step->to.offset                  ? ROLE_CALL
           : target == symbols_function(symbols, step->from) ? ROLE_JUMP
                                                             : ROLE_RETURN;
}

/* The block whose call a return to this node belongs to, or 0. */
static u32 calling_node(const struct builder *builder, u32 node)
{
    const struct flow_block *blocks = builder->flow.blocks.items;
    for (u32 before = node - 1; before && blocks[before].size; before--) {
        u64 last_byte = blocks[before].start.offset + blocks[before].size - 1;
        if (blocks[node].start.offset - last_byte > LONGEST_CALL)
            break;
        if (builder->notes[before].ends)
            return builder->notes[before].may_call ? before : 0;
    }
    return 0;
}

static void add_branches(struct builder *builder, const struct ran_step *steps, size_t count)
{
    struct observed_flow *flow = &builder->flow;
    VEC(struct flow_edge) returns = {0};
    for (size_t i = 0; i < count; i++) {
        const struct step *step = &steps[i].step;
        struct flow_edge edge = {running_node_at(flow, step->from), node_at(flow, step->to),
                                 steps[i].counts.count};
        flow->blocks.items[edge.from].mispredicts += steps[i].counts.mispredicts;
        u64 resumed = leaves_kernel(step) ? MIN(edge.count, builder->notes[edge.to].resumed) : 0;
        builder->notes[edge.to].resumed -= resumed;
        edge.count -= resumed;
        if (!edge.count)
            continue;
        enum edge_role role = role_of(builder, step, edge.from);
        if (role == ROLE_JUMP || role == ROLE_RETURN)
            builder->notes[edge.from].may_call = false;
        /* A jump to another file, as from a PLT stub, enters a function there. */
        if (role == ROLE_CALL || (role == ROLE_JUMP && step->from.module != step->to.module))
            vec_push(&flow->graph.edges, (struct flow_edge){0, edge.to, edge.count});
        else if (role == ROLE_JUMP && edge.from)
            vec_push(&flow->graph.edges, edge);
        else if (role == ROLE_RETURN)
            vec_push(&returns, edge);
        flow->untold += role == ROLE_UNTOLD ? edge.count : 0;
    }
    vec_each (edge, &returns)
        if ((edge->from = calling_node(builder, edge->to)))
            vec_push(&flow->graph.edges, *edge);
    vec_free(&returns);
}

struct observed_flow observe_flow(const struct ran_step *steps, size_t count,
                                  const struct disassembler *disassembler)
{
    struct builder builder = {disassembler};
    cut_blocks(&builder.flow, steps, count);
    AUTO_FREE struct block_notes *notes = xcalloc(builder.flow.blocks.count, sizeof *notes);
    builder.notes = notes;
    count_blocks(&builder, steps, count);
    add_branches(&builder, steps, count);
    return builder.flow;
}

void observed_flow_free(struct observed_flow *flow)
{
    vec_free(&flow->blocks);
    vec_free(&flow->graph.edges);
}

u32 *block_lengths(const struct observed_flow *flow, const u32 *innermost_loops,
                   const struct disassembler *disassembler)
{
    u32 *lengths = xcalloc(flow->blocks.count, sizeof *lengths);
    const struct flow_block *blocks = flow->blocks.items;
    /* A block behind a branch starts inside it, so decoding goes on from the one before. */
    for (u32 node = 1, end; node < flow->blocks.count; node = end) {
        bool is_wanted = false;
        for (end = node; end < flow->blocks.count && blocks[end].executions; end++)
            is_wanted |= innermost_loops[end] != NO_LOOP;
        end = MAX(end, node + 1);
        if (!is_wanted)
            continue;
        struct code code = code_at(disassembler, blocks[node].start);
        u64 offset = blocks[node].start.offset;
        for (struct instruction instruction; node < end; node++) {
            u64 limit = blocks[node].start.offset + blocks[node].size;
            for (; offset < limit && next_instruction(&code, &instruction); lengths[node]++)
                offset += instruction.length;
            lengths[node] = offset < limit ? UNKNOWN_LENGTH : lengths[node];
        }
    }
    return lengths;
}
