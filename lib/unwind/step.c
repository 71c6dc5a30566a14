#include "unwind/step.h"

#include <dwarf.h>

#include "base/cursor.h"

struct architecture {
    unsigned word_size;
    unsigned stack_pointer, frame_pointer;
    unsigned link_register; /* 0 where a call pushes its return address */
    u64 code_mask;          /* clears a pointer's signature */
    unsigned perf_pc;
    unsigned count;
    u8 perf_numbers[MAX_REGISTERS]; /* by DWARF number */
};

static const struct architecture x86_64 = {
    .word_size = 8,
    .stack_pointer = 7,
    .frame_pointer = 6,
    .code_mask = UINT64_MAX,
    .perf_pc = 8,
    .count = 17,
    .perf_numbers = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8},
};

static const struct architecture x86_32 = {
    .word_size = 4,
    .stack_pointer = 4,
    .frame_pointer = 5,
    .code_mask = UINT32_MAX,
    .perf_pc = 8,
    .count = 9,
    .perf_numbers = {0, 2, 3, 1, 7, 6, 4, 5, 8},
};

static const struct architecture aarch64 = {
    .word_size = 8,
    .stack_pointer = 31,
    .frame_pointer = 29,
    .link_register = 30,
    .code_mask = BIT(48) - 1,
    .perf_pc = 32,
    .count = 32,
    .perf_numbers = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                     16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},
};

static u64 to_word(const struct unwinding *state, u64 value)
{
    return state->architecture->word_size == 4 ? (u32)value : value;
}

static bool get_register(const struct unwinding *state, u64 number, u64 *value)
{
    if (number >= MAX_REGISTERS || !(state->known & BIT(number)))
        return false;
    *value = state->registers[number];
    return true;
}

static void set_register(struct unwinding *state, unsigned number, u64 value)
{
    state->registers[number] = to_word(state, value);
    state->known |= 1U << number;
}

static u64 stack_pointer(const struct unwinding *state)
{
    return state->registers[state->architecture->stack_pointer];
}

static bool sampled_register(const struct user_state *user, unsigned number, u64 *value)
{
    if (!(user->register_mask & BIT(number)))
        return false;
    *value = user->registers[__builtin_popcountll(user->register_mask & (BIT(number) - 1))];
    return true;
}

bool unwinding_start(struct unwinding *state, u16 machine, bool big_endian,
                     const struct user_state *user)
{
    const struct architecture *architecture = NULL;
    if (machine == EM_X86_64 || machine == EM_386)
        architecture = user->is_64_bit ? &x86_64 : &x86_32;
    else if (machine == EM_AARCH64 && user->is_64_bit)
        architecture = &aarch64;
    else
        return false;
    *state = (struct unwinding){architecture, user->stack, .big_endian = big_endian};
    u64 value;
    for (unsigned number = 0; number < architecture->count; number++)
        if (sampled_register(user, architecture->perf_numbers[number], &value))
            set_register(state, number, value);
    return sampled_register(user, architecture->perf_pc, &state->pc) &&
           get_register(state, architecture->stack_pointer, &state->stack_address);
}

static enum unwind_result read_word(const struct unwinding *state, u64 address, u64 *value)
{
    struct span word;
    address = to_word(state, address);
    if (address < state->stack_address)
        return UNWIND_LOST;
    if (!span_slice(state->stack, address - state->stack_address, state->architecture->word_size,
                    &word))
        return UNWIND_STACK_ENDED;
    *value = word.size == 4 ? load_u32(word.data, state->big_endian)
                            : load_u64(word.data, state->big_endian);
    return UNWIND_STEPPED;
}

static bool is_constant(u8 atom)
{
    return atom >= DW_OP_const1u && atom <= DW_OP_consts;
}

/* The operations that push a value and take none. */
static bool operand_of(const struct unwinding *state, const Dwarf_Op *operation, u64 cfa,
                       u64 *value)
{
    u8 atom = operation->atom;
    bool has_base = atom >= DW_OP_breg0 && atom <= DW_OP_breg31;
    if (atom == DW_OP_call_frame_cfa)
        *value = cfa;
    else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        *value = (u64)(atom - DW_OP_lit0);
    else if (is_constant(atom))
        *value = operation->number;
    else if (has_base && get_register(state, (u64)(atom - DW_OP_breg0), value))
        *value += operation->number;
    else if (atom == DW_OP_bregx && get_register(state, operation->number, value))
        *value += operation->number2;
    else
        return atom == DW_OP_regx && get_register(state, operation->number, value);
    return true;
}

static bool combine(u8 atom, u64 *left, u64 right)
{
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        break;
    case DW_OP_minus:
        *left -= right;
        break;
    case DW_OP_mul:
        *left *= right;
        break;
    case DW_OP_and:
        *left &= right;
        break;
    case DW_OP_or:
        *left |= right;
        break;
    case DW_OP_xor:
        *left ^= right;
        break;
    case DW_OP_shl:
        *left = right < 64 ? *left << right : 0;
        break;
    case DW_OP_shr:
        *left = right < 64 ? *left >> right : 0;
        break;
    case DW_OP_eq:
        *left = *left == right;
        break;
    case DW_OP_ne:
        *left = *left != right;
        break;
    case DW_OP_lt:
        *left = (i64)*left < (i64)right;
        break;
    case DW_OP_le:
        *left = (i64)*left <= (i64)right;
        break;
    case DW_OP_gt:
        *left = (i64)*left > (i64)right;
        break;
    case DW_OP_ge:
        *left = (i64)*left >= (i64)right;
        break;
    case DW_OP_drop:
        break;
    default:
        return false;
    }
    return true;
}

static enum unwind_result evaluate(const struct unwinding *state, const struct frame_rules *rules,
                                   struct expression expression, u64 cfa, u64 *value)
{
    u64 stack[16];
    size_t depth = 0;
    for (u32 i = 0; i < expression.count; i++) {
        const Dwarf_Op *operation = &rules->operations.items[expression.first + i];
        if (depth < ARRAY_SIZE(stack) && operand_of(state, operation, cfa, &stack[depth])) {
            depth++;
        } else if (depth && operation->atom == DW_OP_plus_uconst) {
            stack[depth - 1] += operation->number;
        } else if (depth && operation->atom == DW_OP_deref) {
            enum unwind_result result = read_word(state, stack[depth - 1], &stack[depth - 1]);
            if (result != UNWIND_STEPPED)
                return result;
        } else if (depth > 1 && combine(operation->atom, &stack[depth - 2], stack[depth - 1])) {
            depth--;
        } else if (operation->atom != DW_OP_stack_value) {
            return UNWIND_LOST;
        }
    }
    if (!depth)
        return UNWIND_LOST;
    *value = stack[depth - 1];
    return UNWIND_STEPPED;
}

static enum unwind_result recover(const struct unwinding *state, const struct frame_rules *rules,
                                  const struct register_rule *rule, u64 cfa, u64 *value)
{
    enum unwind_result result = evaluate(state, rules, rule->location, cfa, value);
    if (result != UNWIND_STEPPED)
        return result;
    u8 last = rules->operations.items[rule->location.first + rule->location.count - 1].atom;
    if (last == DW_OP_stack_value || last == DW_OP_regx)
        return UNWIND_STEPPED;
    /* In an epilogue, compilers still give the slot of a register that has been popped from it. */
    if (!state->is_return && to_word(state, *value) < state->stack_address &&
        (rule->number != rules->return_register || state->architecture->link_register))
        return get_register(state, rule->number, value) ? UNWIND_STEPPED : UNWIND_LOST;
    return read_word(state, *value, value);
}

/* Only a function that has made no call can share its caller's stack pointer, so every walk ends.
 */
static enum unwind_result advance(struct unwinding *state, struct unwinding *caller, u64 pc)
{
    caller->pc = pc & state->architecture->code_mask;
    if (!caller->pc)
        return UNWIND_OUTERMOST;
    bool may_share = !state->is_return && caller->is_return;
    if (stack_pointer(caller) < stack_pointer(state) ||
        (stack_pointer(caller) == stack_pointer(state) && !may_share))
        return UNWIND_LOST;
    if (!state->architecture->link_register)
        set_register(caller, state->architecture->count - 1, caller->pc);
    *state = *caller;
    return UNWIND_STEPPED;
}

enum unwind_result unwind_by_rules(struct unwinding *state, const struct frame_rules *rules)
{
    if (rules->is_outermost)
        return UNWIND_OUTERMOST;
    /* A return address that is kept in a register would lead on and on without reading anything. */
    if (stack_pointer(state) - state->stack_address > state->stack.size)
        return UNWIND_STACK_ENDED;
    u64 cfa, value;
    enum unwind_result result = evaluate(state, rules, rules->cfa, 0, &cfa);
    if (result != UNWIND_STEPPED)
        return result;
    struct unwinding caller = *state;
    caller.is_return = !rules->is_signal;
    set_register(&caller, state->architecture->stack_pointer, cfa);
    vec_each (rule, &rules->changed) {
        result = recover(state, rules, rule, cfa, &value);
        if (result == UNWIND_STEPPED)
            set_register(&caller, rule->number, value);
        else if (rule->number == rules->return_register ||
                 rule->number == state->architecture->stack_pointer)
            return result;
        else
            caller.known &= ~(1U << rule->number);
    }
    return get_register(&caller, rules->return_register, &value) ? advance(state, &caller, value)
                                                                 : UNWIND_LOST;
}

enum unwind_result unwind_from_entry(struct unwinding *state)
{
    const struct architecture *architecture = state->architecture;
    struct unwinding caller = *state;
    caller.is_return = true;
    u64 pc;
    if (architecture->link_register)
        return get_register(state, architecture->link_register, &pc) ? advance(state, &caller, pc)
                                                                     : UNWIND_LOST;
    enum unwind_result result = read_word(state, stack_pointer(state), &pc);
    set_register(&caller, architecture->stack_pointer,
                 stack_pointer(state) + architecture->word_size);
    return result == UNWIND_STEPPED ? advance(state, &caller, pc) : result;
}

enum unwind_result unwind_by_frame_pointer(struct unwinding *state)
{
    const struct architecture *architecture = state->architecture;
    u64 word = architecture->word_size, frame, outer_frame, pc;
    /* On aarch64 the frame record may be anywhere in its frame, which leaves the caller's stack
     * pointer unknown. */
    if (architecture->link_register || !get_register(state, architecture->frame_pointer, &frame) ||
        frame < stack_pointer(state) || frame % word ||
        read_word(state, frame, &outer_frame) != UNWIND_STEPPED ||
        read_word(state, frame + word, &pc) != UNWIND_STEPPED || !pc)
        return UNWIND_NO_RULES;
    struct unwinding caller = *state;
    caller.is_return = true;
    caller.known = 0;
    set_register(&caller, architecture->frame_pointer, outer_frame);
    set_register(&caller, architecture->stack_pointer, frame + 2 * word);
    return advance(state, &caller, pc);
}
