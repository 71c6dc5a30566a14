/* A sample's stack, and the tree of all of them, on worked examples. */
#include <elf.h>

#include "aggregate/stacks.h"
#include "symbols/labels.h"
#include "tests/unit/fixture.h"
#include "tests/unit/unit.h"

#define IN(letter, offset) (0xffffffff81000000 + 0x100ULL * ((letter) - 'a') + (offset))
#define KALLSYMS \
    "ffffffff81000000 T a\nffffffff81000100 T b\nffffffff81000200 T c\nffffffff81000300 T d\n"
#define CHAIN(...)                                                           \
    {                                                                        \
        (const u64[]){__VA_ARGS__}, ARRAY_SIZE(((const u64[]){__VA_ARGS__})) \
    }

static struct sample with_chain(struct call_chain chain)
{
    return (struct sample){.has = HAS_IP | HAS_CHAIN | HAS_PERIOD,
                           .ip = chain.addresses[0],
                           .period = 10,
                           .chain = chain};
}

/* Each node as DEPTH:LABEL=SELF/TOTAL. */
static void expect_tree(struct fixture *fixture, struct stacks *stacks, struct stack_shape shape,
                        const char *expected)
{
    AUTO_STACK_TREE tree = stacks_fold(stacks, shape);
    AUTO_FREE u32 *order = stack_tree_order(&tree, compare_by_code, &tree);
    AUTO_BUFFER text = {0};
    for (size_t i = 0; i < tree.nodes.count; i++) {
        const struct stack_node *node = &tree.nodes.items[order[i]];
        put_format(&text, "%s%u:", i ? " " : "", node->depth);
        if (node->depth)
            put_function_label(&text, &(struct labeller){fixture->symbols}, node->function);
        put_format(&text, "=%" PRIu64 "/%" PRIu64, node->self.samples, node->total.samples);
        ck_assert_uint_eq(node->total.weight, 10 * node->total.samples);
    }
    ck_assert_str_eq(buffer_text(&text), expected);
}

START_TEST(one_tree_folds_to_every_shape)
{
    const struct stack_shape functions = {STACKS_BY_FUNCTION},
                             with_unnamed = {STACKS_BY_FUNCTION | STACKS_WITH_UNNAMED},
                             files = {STACKS_BY_FILE}, stacked = {STACKS_BY_FUNCTION, TRAIT_STACK};
    struct fixture *fixture = fixture_with_kernel(KALLSYMS);
    struct unwinder *unwinder = unwinder_new(fixture->symbols, 2);
    struct stacks *stacks = stacks_new(fixture->symbols, unwinder, 2);
    stacks_require(stacks, _i ? (struct stack_shape){STACKS_BY_PLACE} : with_unnamed);
    struct consumer *consumer = stacks_consumer(stacks);
    feed(fixture, consumer, 0,
         with_chain((struct call_chain)CHAIN(IN('c', 1), IN('b', 5), IN('a', 5))));
    feed(fixture, consumer, 1,
         with_chain((struct call_chain)CHAIN(IN('c', 2), IN('b', 9), IN('a', 5))));
    /* The call was the last thing in b. */
    feed(fixture, consumer, 0,
         with_chain((struct call_chain)CHAIN(IN('d', 0), IN('c', 0), IN('a', 5))));
    feed(fixture, consumer, 0, with_chain((struct call_chain)CHAIN(IN('b', 7), IN('a', 5))));
    for (u64 offset = 1; offset <= 2; offset++)
        feed(fixture, consumer, 1,
             (struct sample){.has = HAS_IP | HAS_PERIOD, .ip = APP + offset, .period = 10});
    feed(fixture, consumer, 1, (struct sample){0});
    stacks_seal(stacks);

    expect_tree(fixture, stacks, stacked, "0:=0/4 1:a=0/4 2:b=1/4 3:c=2/2 3:d=1/1");
    expect_tree(fixture, stacks, functions, "0:=0/6 1:a=0/4 2:b=1/4 3:c=2/2 3:d=1/1 1:[app]=2/2");
    expect_tree(fixture, stacks, with_unnamed,
                "0:=0/6 1:a=0/4 2:b=1/4 3:c=2/2 3:d=1/1 1:app+0x1=1/1 1:app+0x2=1/1");
    expect_tree(fixture, stacks, files,
                "0:=0/6 1:[unknown]=0/4 2:[unknown]=1/4 3:[unknown]=3/3 1:[app]=2/2");
    expect_tree(fixture, stacks, (struct stack_shape){0}, "0:=6/6");
    ck_assert_uint_eq(stacks_placeless(stacks), 1);
    stacks_free(stacks);
    unwinder_free(unwinder);
    fixture_free(fixture);
}
END_TEST

static void expect_stack(struct sample sample, u16 machine, const char *expected)
{
    struct fixture *fixture = fixture_with_kernel(KALLSYMS);
    struct unwinder *unwinder = unwinder_new(fixture->symbols, 1);
    fixture->workers->machine = machine_for(machine);
    sample.mode = MODE_KERNEL;
    struct stack stack = walk_stack(unwinder, fixture->workers, &sample);
    AUTO_BUFFER text = {0};
    put_text(&text, stack.is_truncated ? "?" : "");
    for (size_t i = stack.count; i--;)
        put_function_label(&text, &(struct labeller){fixture->symbols},
                           function_at(fixture->symbols, frame_call_site(&stack.frames[i])));
    ck_assert_str_eq(buffer_text(&text), expected);
    unwinder_free(unwinder);
    fixture_free(fixture);
}

START_TEST(an_exact_instruction_takes_the_place_of_the_skid)
{
    struct sample sample = with_chain((struct call_chain)CHAIN(IN('c', 8), IN('b', 5), IN('a', 5)));
    sample.has |= HAS_EXACT_IP;
    sample.ip = IN('c', 2);
    expect_stack(sample, EM_X86_64, "abc");
    sample.ip = IN('d', 2);
    expect_stack(sample, EM_X86_64, "abd");
    /* b went on to call c before the interrupt came. */
    sample.ip = IN('b', 2);
    expect_stack(sample, EM_X86_64, "ab");
    /* A chain that merely lacks the sample's own frame loses none. */
    sample.has &= ~(u32)HAS_EXACT_IP;
    sample.ip = IN('d', 2);
    expect_stack(sample, EM_X86_64, "abcd");
}
END_TEST

START_TEST(only_power_has_a_stale_link_register)
{
    struct sample after_a_call =
        with_chain((struct call_chain)CHAIN(IN('c', 12), IN('c', 8), IN('b', 4)));
    expect_stack(after_a_call, EM_PPC64, "bc");
    expect_stack(after_a_call, EM_X86_64, "bcc");
    expect_stack(
        with_chain((struct call_chain)CHAIN(IN('c', 12), IN('b', 4), IN('b', 4), IN('a', 4))),
        EM_PPC64, "abc");
    expect_stack(with_chain((struct call_chain)CHAIN(IN('c', 12), IN('b', 4), IN('a', 4))),
                 EM_PPC64, "abc");
    expect_stack(with_chain((struct call_chain)CHAIN(IN('c', 12), 0, IN('b', 4))), EM_PPC64, "bc");
}
END_TEST

START_TEST(a_stack_at_its_limit_is_truncated)
{
    struct sample sample = with_chain((struct call_chain)CHAIN((u64)-128, IN('c', 8), IN('b', 5)));
    sample.ip = IN('c', 8);
    expect_stack(sample, EM_X86_64, "bc");
    sample.chain.is_full = true;
    expect_stack(sample, EM_X86_64, "?bc");

    const struct branch calls[] = {{IN('b', 4), IN('c', 0)}, {IN('a', 4), IN('b', 0)}};
    sample = with_branches(calls, 2, STACK_CALLS);
    sample.has |= HAS_IP;
    sample.ip = IN('c', 8);
    expect_stack(sample, EM_X86_64, "abc");
    sample.branches.capacity = 2;
    expect_stack(sample, EM_X86_64, "?abc");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, one_tree_folds_to_every_shape, 0, 2);
    tcase_add_test(tests, an_exact_instruction_takes_the_place_of_the_skid);
    tcase_add_test(tests, only_power_has_a_stale_link_register);
    tcase_add_test(tests, a_stack_at_its_limit_is_truncated);
}
