#include "aggregate/steps.h"

#include "model/catalog.h"
#include "model/ranges.h"

enum {
    RETURN_WINDOW = 64, /* the most entries that are searched for a return */

    NARROW_LENGTH_BITS = 16,
    NARROW_EVENT_BITS = 14,
    NARROW_LENGTH_SHIFT = COMMON_STEP_BITS,
    NARROW_EVENT_SHIFT = NARROW_LENGTH_SHIFT + NARROW_LENGTH_BITS,
    NARROW_MODULE_SHIFT = NARROW_EVENT_SHIFT + NARROW_EVENT_BITS,
    NARROW_MODULE_BITS = 64 - NARROW_MODULE_SHIFT,
};

_Static_assert(MAX_EVENTS <= 1 << NARROW_EVENT_BITS, "every event must fit a narrow key");

struct narrow_key {
    i32 from, to; /* signed, so that a kernel's addresses fit too */
    u64 packed;   /* the flags, the range's length, the event and the module */
};

struct wide_key {
    u32 event, flags;
    u32 from_module, to_module;
    u64 end_module;
    u64 from, to, end;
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

static size_t counts_size(bool is_timed)
{
    return is_timed ? sizeof(struct step_counts) : offsetof(struct step_counts, cycles);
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

static bool make_narrow(const struct step *step, struct narrow_key *key)
{
    u64 module = step->to.module, length = step->end.offset - step->to.offset;
    *key = (struct narrow_key){(i32)step->from.offset, (i32)step->to.offset,
                               step->flags | length << NARROW_LENGTH_SHIFT |
                                   (u64)step->event << NARROW_EVENT_SHIFT |
                                   module << NARROW_MODULE_SHIFT};
    return step->from.module == module && step->end.module == module &&
           (u64)key->from == step->from.offset && (u64)key->to == step->to.offset &&
           !(step->flags >> COMMON_STEP_BITS | length >> NARROW_LENGTH_BITS |
             module >> NARROW_MODULE_BITS);
}

static struct step from_narrow(struct narrow_key key)
{
    u32 module = (u32)(key.packed >> NARROW_MODULE_SHIFT);
    return (struct step){
        (u32)bits_of(key.packed, NARROW_EVENT_SHIFT, NARROW_EVENT_BITS),
        (u32)bits_of(key.packed, 0, COMMON_STEP_BITS),
        {module, (u64)key.from},
        {module, (u64)key.to},
        {module, (u64)key.to + bits_of(key.packed, NARROW_LENGTH_SHIFT, NARROW_LENGTH_BITS)}};
}

static struct wide_key make_wide(const struct step *step)
{
    return (struct wide_key){step->event,     step->flags,      step->from.module,
                             step->to.module, step->end.module, step->from.offset,
                             step->to.offset, step->end.offset};
}

static struct step from_wide(struct wide_key key)
{
    return (struct step){key.event,
                         key.flags,
                         {key.from_module, key.from},
                         {key.to_module, key.to},
                         {(u32)key.end_module, key.end}};
}

/* With constant sizes, which the compiler turns into moves. */
static void copy_counts(void *into, const void *from, bool is_timed)
{
    if (is_timed)
        memcpy(into, from, counts_size(true));
    else
        memcpy(into, from, counts_size(false));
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

void step_table_expect(struct step_table *table, unsigned partition, size_t count)
{
    struct hashmap *counts = &table->narrow.partitions[partition].counts;
    hashmap_reserve(counts, count - MIN(count, counts->count));
}

void step_table_seal(struct step_table *table, unsigned partition)
{
    partitioned_seal(&table->narrow, partition);
    partitioned_seal(&table->wide, partition);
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
    struct step_counts counts = {0};
    sealed_each (slot, &table->narrow, partition) {
        const struct narrow_key *key = (const void *)slot;
        struct step step = from_narrow(*key);
        copy_counts(&counts, key + 1, table->is_timed);
        visit(context, &step, &counts);
    }
    sealed_each (slot, &table->wide, partition) {
        const struct wide_key *key = (const void *)slot;
        struct step step = from_wide(*key);
        copy_counts(&counts, key + 1, table->is_timed);
        visit(context, &step, &counts);
    }
}
