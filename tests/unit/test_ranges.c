/* The verdicts on ranges, and the last word on repeats. */
#include "aggregate/totals.h"
#include "tests/unit/fixture.h"
#include "tests/unit/unit.h"

#define WRONG_PATH ((u64)SPECULATION_WRONG_PATH << BRANCH_SPECULATION_SHIFT)

enum {
    NONE = -1
};

/* The range that the last entry opens. */
static const struct {
    struct branch entries[3];
    u32 count;
    enum stack_kind kind;
    int verdict;
} cases[] = {
    {{{APP + 0x30, APP + 0x90}, {APP + 0x10, APP + 0x20}}, 2, STACK_HISTORY, RANGE_RAN},
    {{{APP + 0x20, APP + 0x90}, {APP + 0x10, APP + 0x20}}, 2, STACK_HISTORY, RANGE_RAN},
    {{{APP + 0x1f, APP + 0x90}, {APP + 0x10, APP + 0x20}}, 2, STACK_HISTORY, RANGE_BACKWARD},
    {{{LIBRARY + 0x30, APP}, {APP + 0x10, APP + 0x20}}, 2, STACK_HISTORY, RANGE_ACROSS_FILES},
    {{{APP + 0x30, APP + 0x20}, {APP + 0x30, APP + 0x20}}, 2, STACK_HISTORY, RANGE_REPEATED},
    {{{APP + 0x30, APP + 0x20}, {APP + 0x30, APP + 0x20}}, 2, STACK_CONTINUED, RANGE_RAN},
    {{{APP + 0x10, APP + 0x20}, {APP + 0x10, APP + 0x20}}, 2, STACK_HISTORY, RANGE_BACKWARD},
    {{{APP + 0x30, APP + 0x90}, {APP + 0x10, APP + 0x20}}, 2, STACK_CALLS, NONE},
    {{{APP + 0x30, APP + 0x90}, {APP + 0x10, APP + 0x20}}, 2, STACK_FILTERED, NONE},
    {{{APP + 0x30, APP + 0x90}, {0, 0}, {APP + 0x10, APP + 0x20}}, 3, STACK_HISTORY, NONE},
    {{{APP + 0x30, APP + 0x90}, {APP + 8, APP, WRONG_PATH}, {APP + 0x10, APP + 0x20}},
     3,
     STACK_HISTORY,
     RANGE_RAN},
    {{{APP + 0x30, APP + 0x90}, {APP + 0x10, APP + 0x20, WRONG_PATH}}, 2, STACK_HISTORY, NONE},
    {{{APP + 0x10, APP + 0x20}}, 1, STACK_HISTORY, NONE},
};

START_TEST(each_range_has_its_verdict)
{
    struct fixture *fixture = fixture_new(NULL, NULL);
    struct sample sample = with_branches(cases[_i].entries, cases[_i].count, cases[_i].kind);
    struct locator *locator = &fixture->workers->locator;
    locator_select(locator, 1, 1, false);
    struct range range;
    bool found = range_after(&sample.branches, locator, cases[_i].count - 1, &range);
    ck_assert_int_eq(found ? (int)range.verdict : NONE, cases[_i].verdict);
    ck_assert(!found ||
              (!range.newer && same_place(range.start, (struct place){APP_MODULE, 0x20})));
    fixture_free(fixture);
}
END_TEST

START_TEST(a_range_within_the_context_was_an_earlier_stacks)
{
    const struct branch entries[] = {
        {APP + 0x50, APP + 0x60}, {APP + 0x30, APP + 0x40}, {APP + 0x10, APP + 0x20}};
    const struct branch_stack stack = {entries, 1, 2, STACK_CONTINUED};
    u32 newer;
    ck_assert(range_closer(&stack, 1, &newer));
    ck_assert(!range_closer(&stack, 2, &newer));
}
END_TEST

START_TEST(a_repeat_is_false_only_with_proof_and_without_a_deeper_loop)
{
    const struct branch loop = {APP + 0x30, APP + 0x20}, forward = {APP + 0x80, APP + 0x90};
    const bool has_proof = _i & 1, loops_deeper = _i & 2;
    struct fixture *fixture = fixture_new(NULL, NULL);
    struct consumer consumer;
    consumer_init(&consumer, &totals_consumer, NULL, 2);
    feed(fixture, &consumer, 0, with_branches((struct branch[]){loop, loop}, 2, STACK_HISTORY));
    if (has_proof)
        feed(fixture, &consumer, 1,
             with_branches((struct branch[]){forward, forward}, 2, STACK_HISTORY));
    if (loops_deeper)
        feed(fixture, &consumer, 1,
             with_branches((struct branch[]){forward, loop, loop}, 3, STACK_HISTORY));

    const struct repeats *repeats = &((struct totals *)consumer_result(&consumer))->repeats;
    struct place start = {APP_MODULE, 0x20}, end = {APP_MODULE, 0x30};
    ck_assert(range_really_ran(repeats, start, end, true) == (!has_proof || loops_deeper));
    ck_assert(range_really_ran(repeats, start, end, false));
    ck_assert_uint_eq(false_repeats(repeats), !has_proof ? 0 : loops_deeper ? 1 : 2);
    consumer_free(&consumer);
    fixture_free(fixture);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_range_has_its_verdict, 0, ARRAY_SIZE(cases));
    tcase_add_test(tests, a_range_within_the_context_was_an_earlier_stacks);
    tcase_add_loop_test(tests, a_repeat_is_false_only_with_proof_and_without_a_deeper_loop, 0, 4);
}
