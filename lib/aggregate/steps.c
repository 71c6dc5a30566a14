#include "aggregate/step_keys.h"

#include "model/ranges.h"

enum {
    RETURN_WINDOW = 64, /* the most entries that are searched for a return */
};

/*
 * A call is followed by a return to just behind it, and a loop's jump by itself. A conditional jump
 * to cold code comes back too, but on x86 it is either short or not as long as a direct call.
 */
u32 weigh_evidence(const struct branch_stack *stack, u32 index, const struct machine *machine)
{
    if (branch_type(branch_flags(stack, index)) || !stack_is_history(stack))
        return 0;
    const struct branch *branch = &stack->entries[index];
    const u64 shortest = machine->shortest_call, spread = machine->longest_call - shortest,
              reach = machine->short_jump_reach;
    for (u32 later = index; later-- && index - later <= RETURN_WINDOW;) {
        const struct branch *next = &stack->entries[later];
        bool comes_back = next->to - branch->from - shortest <= spread;
        if (!comes_back && next->from != branch->from)
            continue;
        bool is_near = branch->to - branch->from + reach < 2 * reach;
        bool is_direct = next->to - branch->from == machine->direct_call && !is_near;
        enum call_evidence evidence = !comes_back || next->from < branch->to ? EVIDENCE_RECURRED
                                      : is_direct ? EVIDENCE_RETURNED_DIRECT
                                                  : EVIDENCE_RETURNED;
        return (u32)evidence << STEP_EVIDENCE_SHIFT;
    }
    return 0;
}

void step_table_init(struct step_table *table, bool is_timed)
{
    table->is_timed = is_timed;
    partitioned_init(&table->narrow, sizeof(struct narrow_key),
                     sizeof(struct narrow_key) + counts_size(is_timed));
    partitioned_init(&table->wide, sizeof(struct wide_key),
                     sizeof(struct wide_key) + counts_size(is_timed));
}

void step_table_free(struct step_table *table)
{
    partitioned_free(&table->narrow);
    partitioned_free(&table->wide);
}

void step_queues_init(struct step_queues *queues, struct step_table *table)
{
    queues->is_timed = table->is_timed;
    queues_init(&queues->narrow, &table->narrow);
    queues_init(&queues->wide, &table->wide);
}

void step_queues_add(struct step_queues *queues, const struct step *step,
                     const struct step_counts *counts)
{
    unsigned partition = step_partition(step->to.offset);
    struct narrow_key narrow;
    if (LIKELY(make_narrow(step, &narrow))) {
        struct narrow_key *entry = queues_add(&queues->narrow, partition);
        *entry = narrow;
        copy_counts(entry + 1, counts, queues->is_timed);
    } else {
        struct wide_key *entry = queues_add(&queues->wide, partition);
        *entry = make_wide(step);
        copy_counts(entry + 1, counts, queues->is_timed);
    }
}

void step_queues_flush(struct step_queues *queues)
{
    queues_flush(&queues->narrow);
    queues_flush(&queues->wide);
}

void step_sealer_start(struct step_sealer *sealer, struct step_queues *queues, unsigned partition,
                       size_t more)
{
    const struct hashmap *counted = &queues->narrow.table->partitions[partition].counts;
    const size_t words = narrow_words(queues->is_timed);
    sealer->queues = queues;
    sealer->partition = partition;
    key_list_start(&sealer->narrow, more ? counted->count + more : 0, words);
    if (!more)
        return;
    hashmap_each (entry, counted)
        copy_counts(key_list_put(&sealer->narrow, entry, NARROW_KEY_WORDS, words),
                    entry + NARROW_KEY_WORDS, queues->is_timed);
}

void step_sealer_finish(struct step_sealer *sealer)
{
    struct step_queues *queues = sealer->queues;
    if (sealer->narrow.count)
        partitioned_seal_with(queues->narrow.table, sealer->partition, sealer->narrow.words.items,
                              sealer->narrow.count);
    else
        partitioned_seal(queues->narrow.table, sealer->partition);
    queues_flush(&queues->wide);
    partitioned_seal(queues->wide.table, sealer->partition);
}

void step_queues_free(struct step_queues *queues)
{
    queues_free(&queues->narrow);
    queues_free(&queues->wide);
}

size_t step_table_count(const struct step_table *table, unsigned partition)
{
    return table->narrow.partitions[partition].count + table->wide.partitions[partition].count;
}

void step_table_visit(const struct step_table *table, unsigned partition, step_visitor *visit,
                      void *context)
{
    visit_steps_inline(table, partition, visit, context);
}
