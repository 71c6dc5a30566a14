/* DWARF's binary operators, as the DWARF 5 standard defines them in section 2.5.1. */
#include <dwarf.h>
#include <elf.h>

#include "tests/unit/unit.h"
#include "unwind/step.h"

enum {
    STACK = 0x7000,
    RSP = 7,
    RBX = 3,
    RETURN_COLUMN = 16,
    PERF_SP = 7,
    PERF_IP = 8
};

static const struct {
    u8 atom;
    i64 left, right, result;
} cases[] = {
    {DW_OP_plus, 12, 10, 22}, {DW_OP_minus, 10, 12, -2}, {DW_OP_mul, 12, -10, -120},
    {DW_OP_and, 12, 10, 8},   {DW_OP_or, 12, 10, 14},    {DW_OP_xor, 12, 10, 6},
    {DW_OP_shl, 3, 4, 48},    {DW_OP_shl, 3, 64, 0},     {DW_OP_shr, -1, 60, 15},
    {DW_OP_shr, -1, 64, 0},   {DW_OP_eq, 5, 5, 1},       {DW_OP_eq, 5, 6, 0},
    {DW_OP_ne, 5, 5, 0},      {DW_OP_ne, 5, 6, 1},       {DW_OP_lt, -1, 1, 1},
    {DW_OP_lt, 1, 1, 0},      {DW_OP_le, 1, 1, 1},       {DW_OP_le, 1, -1, 0},
    {DW_OP_gt, 1, -1, 1},     {DW_OP_gt, 1, 1, 0},       {DW_OP_ge, 1, 1, 1},
    {DW_OP_ge, -1, 1, 0},     {DW_OP_drop, 12, 10, 12},
};

/* Steps out of a frame whose rules give rbx by these operations. */
static struct unwinding step_with(const Dwarf_Op *operations, u32 count)
{
    static const u8 stack[16] = {0x34, 0x12};
    static const u64 registers[] = {STACK, 0x1000};
    const struct user_state user = {
        true, BIT(PERF_SP) | BIT(PERF_IP), registers, {stack, sizeof stack}};
    struct frame_rules *rules = NEW(struct frame_rules);
    *rules = (struct frame_rules){.cfa = {0, 1}, .return_register = RETURN_COLUMN};
    vec_push(&rules->operations, (Dwarf_Op){DW_OP_breg0 + RSP, 8});
    vec_push(&rules->operations, (Dwarf_Op){DW_OP_breg0 + RSP, 0});
    for (u32 i = 0; i < count; i++)
        vec_push(&rules->operations, operations[i]);
    vec_push(&rules->changed, (struct register_rule){RETURN_COLUMN, {1, 1}});
    vec_push(&rules->changed, (struct register_rule){RBX, {2, count}});

    struct unwinding state;
    ck_assert(unwinding_start(&state, EM_X86_64, false, &user));
    ck_assert_int_eq(unwind_by_rules(&state, rules), UNWIND_STEPPED);
    ck_assert_uint_eq(state.pc, 0x1234);
    frame_rules_free(rules);
    return state;
}

START_TEST(binary_operators)
{
    const Dwarf_Op operations[] = {{DW_OP_consts, (u64)cases[_i].left},
                                   {DW_OP_consts, (u64)cases[_i].right},
                                   {cases[_i].atom},
                                   {DW_OP_stack_value}};
    struct unwinding caller = step_with(operations, ARRAY_SIZE(operations));
    ck_assert(caller.known & BIT(RBX));
    ck_assert_int_eq((i64)caller.registers[RBX], cases[_i].result);
}
END_TEST

START_TEST(an_operator_without_its_operands_leaves_the_register_unknown)
{
    const Dwarf_Op operations[] = {{DW_OP_lit1}, {DW_OP_plus}, {DW_OP_stack_value}};
    ck_assert(!(step_with(operations, ARRAY_SIZE(operations)).known & BIT(RBX)));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, binary_operators, 0, ARRAY_SIZE(cases));
    tcase_add_test(tests, an_operator_without_its_operands_leaves_the_register_unknown);
}
