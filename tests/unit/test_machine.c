/* The table of machines, through the code that goes by it. */
#include <elf.h>

#include "aggregate/grouping.h"
#include "aggregate/steps.h"
#include "tests/unit/fixture.h"
#include "tests/unit/unit.h"

static const struct {
    u16 machine;
    u64 return_distance;
    enum call_evidence evidence;
} calls[] = {
    {EM_X86_64, 5, EVIDENCE_RETURNED_DIRECT},
    {EM_X86_64, 2, EVIDENCE_RETURNED},
    {EM_X86_64, 8, EVIDENCE_NONE},
    {EM_AARCH64, 4, EVIDENCE_RETURNED_DIRECT},
    {EM_AARCH64, 5, EVIDENCE_NONE},
    {EM_PPC64, 4, EVIDENCE_RETURNED_DIRECT},
    {EM_S390, 6, EVIDENCE_RETURNED_DIRECT},
    {EM_NONE, 5, EVIDENCE_RETURNED_DIRECT},
};

START_TEST(a_return_comes_back_one_call_further)
{
    const struct branch entries[] = {{0x2020, 0x100 + calls[_i].return_distance}, {0x100, 0x2000}};
    struct sample sample = with_branches(entries, 2, STACK_HISTORY);
    ck_assert_int_eq(
        step_evidence(weigh_evidence(&sample.branches, 1, machine_for(calls[_i].machine))),
        calls[_i].evidence);
}
END_TEST

static const struct {
    u16 machine;
    enum revision revision;
    u64 cache_line, page;
} sizes[] = {
    {EM_X86_64, REVISION_CURRENT, 0x1234fc0, 0x1234000},
    {EM_PPC64, REVISION_CURRENT, 0x1234f80, 0x1230000},
    {EM_S390, REVISION_CURRENT, 0x1234f00, 0x1234000},
    {EM_PPC64, REVISION_FIRST, 0x1234fc0, 0x1234000},
};

START_TEST(data_is_grouped_by_the_machines_sizes)
{
    struct fixture *fixture = fixture_new(NULL, NULL);
    fixture->recording->machine = sizes[_i].machine;
    fixture->catalog->revision = sizes[_i].revision;
    scan_worker_init(fixture->workers, 0, fixture->recording, &fixture->notes);
    const struct grouping grouping = {GROUP_KEYS_OF_DATA};
    struct grouper grouper;
    u64 key[MAX_GROUP_WORDS];
    grouper_init(&grouper, &grouping, fixture->symbols);
    grouper_key(&grouper, fixture->workers,
                &(struct sample){.has = HAS_ADDRESS, .address = 0x1234fff}, key);
    ck_assert_uint_eq(group_value(&grouping, key, GROUP_CACHE_LINE).number, sizes[_i].cache_line);
    ck_assert_uint_eq(group_value(&grouping, key, GROUP_PAGE).number, sizes[_i].page);
    grouper_free(&grouper);
    fixture_free(fixture);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_return_comes_back_one_call_further, 0, ARRAY_SIZE(calls));
    tcase_add_loop_test(tests, data_is_grouped_by_the_machines_sizes, 0, ARRAY_SIZE(sizes));
}
