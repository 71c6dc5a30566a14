/* The model's own members as fields. */
#include "render/dump.h"

static void field_answer(struct field_sink *sink, const char *name, enum answer answer)
{
    if (answer != ANSWER_UNKNOWN)
        field_number(sink, name, answer == ANSWER_YES);
}

static void describe_memory(const struct memory_access *access, struct field_sink *sink)
{
    field_object(sink, "memory");
    field_number(sink, "load", access->load);
    field_number(sink, "store", access->store);
    field_text(sink, "level", memory_level_name(access->level));
    field_answer(sink, "l1_miss", access->l1_miss);
    field_answer(sink, "tlb_miss", access->tlb_miss);
    field_answer(sink, "tlb_walk", access->tlb_walk);
    if (access->has_latency)
        field_number(sink, "latency", access->latency);
    field_text(sink, "snoop", snoop_name(access->snoop));
    if (access->is_atomic)
        field_number(sink, "atomic", 1);
    field_end(sink);
}

static void describe_change(const struct sample *sample, struct field_sink *sink)
{
    const struct task_change *change = sample->change;
    if (sample->kind == KIND_MMAP) {
        field_hex(sink, "start", change->start);
        field_hex(sink, "size", change->size);
        field_hex(sink, "offset", change->offset);
        field_number(sink, "executable", !change->is_data);
        if (change->build_id.size)
            field_bytes(sink, "build_id", change->build_id);
        field_span(sink, "path", change->name);
    } else if (sample->kind == KIND_COMM) {
        field_number(sink, "exec", change->is_exec);
        field_span(sink, "name", change->name);
    } else {
        field_signed(sink, "ppid", change->parent_pid);
        field_signed(sink, "ptid", change->parent_tid);
    }
}

static void describe_edge(const struct catalog *catalog, const struct edge *edge,
                          struct field_sink *sink)
{
    field_text(sink, "edge", edge->is_range ? "range" : "branch");
    field_text(sink, "from_dso", catalog_module(catalog, edge->from.module)->path);
    field_hex(sink, "from_offset", edge->from.offset);
    field_text(sink, "to_dso", catalog_module(catalog, edge->to.module)->path);
    field_hex(sink, "to_offset", edge->to.offset);
    field_number(sink, "count", edge->count);
    if (!edge->is_range && (edge->flags & BRANCH_PREDICTION_MASK))
        field_number(sink, "mispredicts", edge->mispredicts);
    if (!edge->is_range)
        field_text(sink, "type", branch_type_name(branch_type(edge->flags)));
    if (edge->is_range && edge->timed)
        field_number(sink, "cycles", edge->cycles);
}

void describe_members(const struct recording *recording, const struct sample *sample,
                      struct field_sink *sink)
{
    if (sample->has & HAS_DOMAIN)
        field_signed(sink, "domain", sample->domain);
    if (sample->has & HAS_PERIOD)
        field_number(sink, "period", sample->period);
    if (sample->has & HAS_ADDRESS)
        field_hex(sink, "address", sample->address);
    /* A payload says the same in the hardware's own terms. */
    if ((sample->has & (HAS_MEMORY | HAS_PAYLOAD)) == HAS_MEMORY)
        describe_memory(sample->memory, sink);
    if (sample->kind >= KIND_MMAP && sample->kind <= KIND_EXIT)
        describe_change(sample, sink);
    if (sample->kind == KIND_EDGE)
        describe_edge(recording->catalog, sample->edge, sink);
    if (sample->has & HAS_DETAILS)
        describe_details(&sample->details, sink);
}

static void describe_counters(const struct branch_stack *stack, u64 word, struct field_sink *sink)
{
    if (!stack->counter_count) {
        field_hex(sink, "counter_word", word);
        return;
    }
    field_list(sink, "counters");
    for (unsigned i = 0; i < stack->counter_count; i++)
        field_number(sink, NULL, bits_of(word, i * stack->counter_width, stack->counter_width));
    field_end(sink);
}

void describe_branch_flags(const struct branch_stack *stack, u32 index, struct field_sink *sink)
{
    u64 flags = branch_flags(stack, index);
    if (flags & BRANCH_PREDICTION_MASK)
        field_number(sink, "mispredicted", flags & BRANCH_MISPREDICTED);
    if (branch_cycles(flags))
        field_number(sink, "cycles", branch_cycles(flags));
    field_text(sink, "type", branch_type_name(branch_type(flags)));
    if (flags & BRANCH_NOT_TAKEN)
        field_number(sink, "taken", 0);
    if (flags & BRANCH_IN_TRANSACTION)
        field_number(sink, "in_tx", 1);
    if (flags & BRANCH_ABORT)
        field_number(sink, "abort", 1);
    field_text(sink, "speculation", branch_speculation_name(flags));
    field_text(sink, "privilege", branch_privilege_name(flags));
    if (stack->counters)
        describe_counters(stack, stack->counters[index], sink);
}

void describe_details(const struct details *details, struct field_sink *sink)
{
    if (details->name)
        field_object(sink, details->name);
    details->describe(details->data, sink);
    if (details->name)
        field_end(sink);
}
