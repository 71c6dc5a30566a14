#include "decoders/lbr/stack.h"

#define TRANSACTION_FLAGS (BRANCH_IN_TRANSACTION | BRANCH_ABORT)
#define TYPE_FLAGS (UINT64_C(15) << BRANCH_TYPE_SHIFT)
#define SPECULATION_FLAGS (UINT64_C(3) << BRANCH_SPECULATION_SHIFT)
/* Linux puts this in a BRS target to mark the slot as read. */
#define BRS_END_MARKER (UINT64_MAX - 1)

static const struct note_kind no_top = {
    "lbr_no_tos", SEVERITY_WARNING,
    "snapshots whose order is unknown, since they lack the register that names the newest slot",
    "add MSR 0x1c9, or 0xc000010f for BRS"};
static const struct note_kind unpaired = {"lbr_unpaired", SEVERITY_DAMAGE,
                                          "slots left out that have only one of FROM and TO", NULL};
static const struct note_kind absent = {"lbr_absent_slots", SEVERITY_WARNING,
                                        "slots that their snapshot does not list", NULL};
static const struct note_kind no_info = {
    "lbr_no_info", SEVERITY_WARNING,
    "branches with no INFO register, whose prediction and cycles are unknown", NULL};
static const struct note_kind outside = {"lbr_outside_layout", SEVERITY_WARNING,
                                         "LBR registers left out that are not in the layout",
                                         "check --lbr-layout"};
static const struct note_kind erroneous = {
    "lbr_erroneous", SEVERITY_INFO, "entries left out that the processor marked as bad", NULL};
static const struct note_kind doubled = {
    "lbr_double_abort", SEVERITY_INFO, "entries left out that repeat a transaction's abort", NULL};
static const struct note_kind sign_bits = {
    "lbr_tsx_sign_bits", SEVERITY_WARNING,
    "kernel branches marked as aborts, which is also how they look when TSX is off",
    "in that case add tsx=0 to --lbr-layout"};
static const struct note_kind implausible = {
    "lbr_implausible", SEVERITY_WARNING, "branches with an address that the processor cannot have",
    "check the format in --lbr-layout"};

struct slot {
    u64 values[LBR_REGISTER_COUNT];
    bool has[LBR_REGISTER_COUNT];
};

struct reader {
    const struct lbr_layout *layout;
    struct lbr_stack *result;
    struct notes *notes;
    size_t line;
    struct slot slots[MAX_LBR_DEPTH];
    u32 length;   /* how many slots to walk */
    bool skipped; /* a slot was passed over, so the next entry does not adjoin the last */
};

static void note_entry(const struct reader *reader, const struct note_kind *kind)
{
    /* Snapshots are read in order, and a note keeps its first detail. */
    vec_each (old, &reader->notes->list) {
        if (old->kind == kind) {
            note(reader->notes, kind, 1, NO_OFFSET);
            return;
        }
    }
    note_detail(reader->notes, kind, 1, NO_OFFSET, "first in the snapshot on line %zu",
                reader->line);
}

static u64 sign_extend(u64 value, unsigned bits)
{
    return (bits_of(value, 0, bits) ^ BIT(bits - 1)) - BIT(bits - 1);
}

/* Every format that has these bits keeps them in the same places. */
static u64 status_flags(u64 word)
{
    return (word & BIT(63) ? BRANCH_MISPREDICTED : BRANCH_PREDICTED) |
           (word & BIT(62) ? BRANCH_IN_TRANSACTION : 0) | (word & BIT(61) ? BRANCH_ABORT : 0);
}

static u64 cycle_flags(u64 word)
{
    return bits_of(word, 0, 16) << BRANCH_CYCLES_SHIFT;
}

static u64 arch_flags(u64 info)
{
    static const u8 types[16] = {BRANCH_CONDITIONAL,   BRANCH_INDIRECT_JUMP, BRANCH_JUMP,
                                 BRANCH_INDIRECT_CALL, BRANCH_CALL,          BRANCH_RETURN};
    return status_flags(info) | (info & BIT(60) ? cycle_flags(info) : 0) |
           (u64)types[bits_of(info, 56, 4)] << BRANCH_TYPE_SHIFT;
}

static struct branch decode_slot(const struct lbr_layout *layout, const struct slot *slot)
{
    u64 from = slot->values[LBR_FROM], to = slot->values[LBR_TO];
    u64 info = slot->values[LBR_INFO_REGISTER];
    bool has_info = slot->has[LBR_INFO_REGISTER];
    switch (layout->format) {
    case LBR_32_BIT:
        return (struct branch){bits_of(from, 0, 32), from >> 32};
    case LBR_FLAGS:
        return (struct branch){sign_extend(from, 63), to, status_flags(from)};
    case LBR_FLAGS_TSX:
        return (struct branch){sign_extend(from, 61), to, status_flags(from)};
    case LBR_CYCLES:
        return (struct branch){sign_extend(from, 63), sign_extend(to, 48),
                               status_flags(from) | cycle_flags(to >> 48)};
    case LBR_INFO_TSX:
    case LBR_INFO:
        return (struct branch){from, to, has_info ? status_flags(info) | cycle_flags(info) : 0};
    case LBR_ARCH:
        return (struct branch){from, to, has_info ? arch_flags(info) : 0};
    case LBR_AMD:
        return (struct branch){sign_extend(from, layout->address_bits),
                               sign_extend(to, layout->address_bits),
                               status_flags(from) | to >> 62 << BRANCH_SPECULATION_SHIFT};
    case LBR_BRS:
        return (struct branch){from, sign_extend(to, layout->address_bits)};
    default:
        return (struct branch){from, to};
    }
}

static u64 known_flags(const struct lbr_layout *layout)
{
    static const u64 by_format[LBR_FORMAT_UNKNOWN] = {
        [LBR_FLAGS] = BRANCH_PREDICTION_MASK,
        [LBR_FLAGS_TSX] = BRANCH_PREDICTION_MASK | TRANSACTION_FLAGS,
        [LBR_INFO_TSX] = BRANCH_PREDICTION_MASK | TRANSACTION_FLAGS | BRANCH_CYCLES_MASK,
        [LBR_CYCLES] = BRANCH_PREDICTION_MASK | BRANCH_CYCLES_MASK,
        [LBR_INFO] = BRANCH_PREDICTION_MASK | BRANCH_CYCLES_MASK,
        [LBR_ARCH] = BRANCH_PREDICTION_MASK | TRANSACTION_FLAGS | BRANCH_CYCLES_MASK | TYPE_FLAGS,
        [LBR_AMD] = BRANCH_PREDICTION_MASK | SPECULATION_FLAGS,
    };
    return by_format[layout->format] & ~(layout->without_tsx ? TRANSACTION_FLAGS : 0);
}

static void read_control(struct reader *reader, const struct reading *reading)
{
    struct lbr_stack *result = reader->result;
    const struct lbr_layout *layout = reader->layout;
    const u64 value = reading->value, all_seven = 0x7f;
    if (reading->msr == MSR_LBR_TOS && lbr_is_ring(layout)) {
        result->has_top = true;
        result->top = (u32)(value % layout->depth);
    } else if (reading->msr == MSR_AMD_BRANCH_CONTROL && layout->format == LBR_BRS) {
        /* It fills upwards once. The register names the next slot, or 0 when all are full. */
        result->has_top = true;
        result->top = (u32)((bits_of(value, 16, 4) + layout->depth - 1) % layout->depth);
        reader->length = value & BIT(5) ? result->top + 1 : 0;
    } else if (reading->msr == (layout->format == LBR_AMD ? MSR_AMD_LBR_SELECT : MSR_LBR_SELECT)) {
        result->stack.kind = value & BIT(9)         ? STACK_CALLS
                             : bits_of(value, 2, 7) ? STACK_FILTERED
                                                    : STACK_HISTORY;
    } else if (reading->msr == MSR_ARCH_LBR_CONTROL && layout->format == LBR_ARCH) {
        /* A debugger may have cleared the whole register to freeze the records. */
        u64 kinds = bits_of(value, 16, 7);
        result->stack.kind = value & BIT(3)                ? STACK_CALLS
                             : kinds && kinds != all_seven ? STACK_FILTERED
                                                           : STACK_HISTORY;
    } else if (is_usual_slot_register(reading->msr) && value) {
        note_entry(reader, &outside);
    }
}

/* Five-level paging came with Ice Lake. */
static bool is_canonical(const struct lbr_layout *layout, u64 address)
{
    bool may_be_wide = layout->format == LBR_INFO_TSX || !lbr_is_ring(layout);
    return address == sign_extend(address, may_be_wide ? 57 : 48);
}

static void lose_order(struct branch_stack *stack)
{
    if (stack->kind == STACK_HISTORY)
        stack->kind = STACK_FILTERED;
}

static void add_entry(struct reader *reader, const struct slot *slot)
{
    const struct lbr_layout *layout = reader->layout;
    struct lbr_stack *result = reader->result;
    struct branch branch = decode_slot(layout, slot);
    branch.flags &= result->stack.known_flags;
    if (lbr_has_info(layout) && !slot->has[LBR_INFO_REGISTER])
        note_entry(reader, &no_info);
    if (!is_canonical(layout, branch.from) || !is_canonical(layout, branch.to))
        note_entry(reader, &implausible);
    if (layout->format == LBR_FLAGS_TSX && branch.from >> 63 &&
        (branch.flags & TRANSACTION_FLAGS) == TRANSACTION_FLAGS) {
        note_entry(reader, &sign_bits);
    } else if (layout->double_abort && branch.flags & BRANCH_ABORT && result->stack.count) {
        result->stack.count--;
        note_entry(reader, &doubled);
    }
    if (reader->skipped && result->stack.count)
        lose_order(&result->stack);
    reader->skipped = false;
    result->entries[result->stack.count] = branch;
    u64 counters = layout->format == LBR_ARCH ? bits_of(slot->values[LBR_INFO_REGISTER], 32, 8) : 0;
    result->counters[result->stack.count++] = counters;
    if (counters) {
        result->stack.counters = result->counters;
        result->stack.counter_count = 4;
        result->stack.counter_width = 2;
    }
}

static bool ends_stack(const struct reader *reader, const struct slot *slot)
{
    if (reader->layout->format == LBR_BRS)
        return reader->result->has_top && slot->values[LBR_TO] == BRS_END_MARKER;
    bool ends_at_zero = reader->layout->format == LBR_ARCH ||
                        (reader->result->stack.kind == STACK_CALLS && reader->result->has_top);
    return ends_at_zero && slot->has[LBR_FROM] && !slot->values[LBR_FROM];
}

static bool holds_branch(const struct reader *reader, const struct slot *slot)
{
    enum lbr_format format = reader->layout->format;
    u64 to = format == LBR_32_BIT ? 0 : slot->values[LBR_TO];
    if (!slot->has[LBR_FROM] && !slot->has[LBR_TO]) {
        /* A list may simply be typed no further; a ring has no end to stop at. */
        if (lbr_is_ring(reader->layout))
            note_entry(reader, &absent);
        return false;
    }
    if (!slot->values[LBR_FROM] && !to)
        return false;
    if (!slot->has[LBR_FROM] || (!slot->has[LBR_TO] && format != LBR_32_BIT)) {
        note_entry(reader, &unpaired);
        return false;
    }
    if (format == LBR_AMD && to >> 62 && to & BIT(61)) {
        note_entry(reader, &erroneous);
        return false;
    }
    return format == LBR_AMD ? to >> 62 != 0 : format != LBR_BRS || to != BRS_END_MARKER;
}

static void walk(struct reader *reader)
{
    const struct lbr_layout *layout = reader->layout;
    struct lbr_stack *result = reader->result;
    bool descends = lbr_is_ring(layout) || layout->format == LBR_BRS;
    u32 top = result->has_top ? result->top : layout->depth - 1;
    for (u32 age = 0; age < reader->length; age++) {
        const struct slot *slot =
            &reader->slots[descends ? (top + layout->depth - age) % layout->depth : age];
        if (ends_stack(reader, slot))
            break;
        if (holds_branch(reader, slot))
            add_entry(reader, slot);
        else
            reader->skipped = true;
    }
    if (descends && !result->has_top && result->stack.count > 1) {
        note_entry(reader, &no_top);
        lose_order(&result->stack);
    }
}

bool lbr_read_stack(struct lbr_stack *result, const struct lbr_layout *layout,
                    const struct reading *readings, size_t count, struct notes *notes)
{
    struct reader reader = {layout, result, notes, readings->line, .length = layout->depth};
    result->stack = (struct branch_stack){result->entries, .known_flags = known_flags(layout)};
    result->has_top = false;
    bool has_slots = false;
    for (const struct reading *reading = readings; reading < readings + count; reading++) {
        enum lbr_register kind;
        u32 slot;
        if (lbr_locate(layout, reading->msr, &kind, &slot)) {
            reader.slots[slot].values[kind] = reading->value;
            reader.slots[slot].has[kind] = has_slots = true;
        } else {
            read_control(&reader, reading);
        }
    }
    if (has_slots)
        walk(&reader);
    return has_slots;
}
