/*
 * The cache must count each step as the slow way does, which test_edges holds to plain arrays.
 * These stacks are mostly ordinary, so that the widest loops take them, with an odd entry in any
 * lane.
 */
#include "aggregate/edges.h"
#include "aggregate/totals.h"
#include "base/count_cache.h"
#include "tests/unit/fixture.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"

enum {
    DEEPEST = 49,
    CONTEXT = 2,
    COLD_STACKS = CACHE_WARM_UP / (DEEPEST + 1), /* so many never wake the cache */
    ROUNDS = 100
};

/* In a file, across the borders of two and four gigabytes, and in the kernel. */
static const u64 areas[] = {
    APP, APP, 0x7f007fffff00, 0x7f00ffffff00, 0x7f0000000000, 0xffffffff81000000};

static void make_odd(u64 *seed, struct branch *branch)
{
    static const u64 flags[] = {
        BRANCH_NOT_TAKEN,
        (u64)SPECULATION_WRONG_PATH << BRANCH_SPECULATION_SHIFT,
        (u64)SPECULATION_RIGHT_PATH << BRANCH_SPECULATION_SHIFT,
        (u64)BRANCH_EXTENDED << BRANCH_TYPE_SHIFT | BIT(BRANCH_NEW_TYPE_SHIFT),
        BRANCH_CYCLES_MASK,
    };
    /* Some of these leave an address's lower half near where it was. */
    static const u64 distances[] = {(u64)-0x3f8,     (u64)-0x3f7, 0x40,          BIT(31),  BIT(32),
                                    BIT(32) - 0x200, BIT(63),     LIBRARY - APP, FILE_SIZE};
    u64 choice = next_random(seed);
    switch (next_random(seed) % 6) {
    case 0:
        *branch = (struct branch){0};
        break;
    case 1:
        branch->flags = 0;
        break;
    case 2:
        branch->flags |= flags[choice % ARRAY_SIZE(flags)];
        break;
    case 3:
        branch->from += distances[choice % ARRAY_SIZE(distances)];
        break;
    default:
        branch->to += distances[choice % ARRAY_SIZE(distances)];
    }
}

static struct sample make_sample(u64 *seed, struct branch *entries)
{
    static const enum stack_kind kinds[] = {STACK_HISTORY, STACK_HISTORY, STACK_CONTINUED,
                                            STACK_FILTERED, STACK_CALLS};
    const u64 area = areas[next_random(seed) % ARRAY_SIZE(areas)];
    u64 newer_from = area + 8;
    for (size_t i = 0; i < DEEPEST + CONTEXT; i++) {
        u64 type = next_random(seed) % 2 ? BRANCH_CALL : BRANCH_CONDITIONAL;
        entries[i] = (struct branch){
            area + 8 + next_random(seed) % 8 * 0x40, newer_from - 8,
            (next_random(seed) % 4 ? BRANCH_PREDICTED : BRANCH_MISPREDICTED) |
                next_random(seed) % 9 << BRANCH_CYCLES_SHIFT | type << BRANCH_TYPE_SHIFT};
        newer_from = entries[i].from;
        if (next_random(seed) % 32 == 0)
            make_odd(seed, &entries[i]);
    }
    if (next_random(seed) % 16 == 0)
        entries[1] = entries[0];
    struct sample sample = with_branches(entries, 1 + (u32)(next_random(seed) % DEEPEST),
                                         kinds[next_random(seed) % ARRAY_SIZE(kinds)]);
    sample.branches.context = sample.branches.kind == STACK_CONTINUED ? CONTEXT : 0;
    if (next_random(seed) % 8 == 0)
        sample.branches.known_flags = next_random(seed) & BRANCH_ALL_FLAGS;
    sample.event = next_random(seed) % 16 == 0;
    return sample;
}

struct step_key {
    u64 flags;
    struct place_key from, to, end;
};

struct step_sums {
    MAP(struct step_key, struct step_counts) map;
    size_t visits;
};

static void add_step(void *context, const struct step *step, const struct step_counts *counts)
{
    struct step_sums *sums = context;
    struct step_counts *sum =
        map_put(&sums->map, {(u64)step->event << 32 | step->flags, place_key(step->from),
                             place_key(step->to), place_key(step->end)});
    *sum = (struct step_counts){sum->count + counts->count, sum->mispredicts + counts->mispredicts,
                                sum->cycles + counts->cycles, sum->timed + counts->timed};
    sums->visits++;
}

static void count_stacks(struct step_sums *sums, unsigned details, u64 *seed, unsigned count)
{
    struct fixture *fixture = fixture_new(NULL, NULL);
    struct edges *edges = edges_new(2);
    edges_require(edges, details | EDGES_CALL_STACKS);
    for (unsigned i = 0; i < count; i++) {
        struct branch entries[DEEPEST + CONTEXT];
        feed(fixture, edges_consumer(edges), i % 2, make_sample(seed, entries));
    }
    edges_seal(edges);
    edges_visit_steps(edges, add_step, sums);
    edges_free(edges);
    fixture_free(fixture);
}

START_TEST(the_cache_counts_as_the_slow_way_does)
{
    const unsigned details = (unsigned)_i;
    struct step_sums cached = {0}, slow = {0};
    u64 seed = 1;
    count_stacks(&cached, details, &(u64){seed}, ROUNDS * COLD_STACKS);
    for (unsigned round = 0; round < ROUNDS; round++)
        count_stacks(&slow, details, &seed, COLD_STACKS);

    ck_assert_uint_eq(cached.visits, map_count(&slow.map));
    size_t wrong = 0;
    map_each (step, &slow.map) {
        const struct step_counts *counts = map_get(&cached.map, step->key);
        wrong += !counts || memcmp(counts, &step->value, sizeof *counts) != 0;
    }
    ck_assert_uint_eq(wrong, 0);
    map_free(&cached.map);
    map_free(&slow.map);
}
END_TEST

/* In one place mostly, so that the wide loop takes many stacks whole. */
static struct sample make_steady_sample(u64 *seed, struct branch *entries)
{
    for (;;) {
        struct sample sample = make_sample(seed, entries);
        sample.branches.count = MAX(sample.branches.count / 8 * 8, 8);
        if (entries[0].from - APP < FILE_SIZE && sample.branches.kind != STACK_CONTINUED)
            return sample;
    }
}

START_TEST(the_totals_are_the_same_with_the_sums_that_it_leaves)
{
    struct fixture *fixture = fixture_new(NULL, NULL);
    struct scan_worker *worker = &fixture->workers[0];
    struct edges *edges = edges_new(2);
    edges_require(edges, (unsigned)_i | EDGES_CALL_STACKS);
    struct consumer helped, alone;
    consumer_init(&helped, &totals_consumer, NULL, 2);
    consumer_init(&alone, &totals_consumer, NULL, 2);
    size_t left_sums = 0;
    u64 seed = 1;
    for (unsigned i = 0; i < ROUNDS * COLD_STACKS; i++) {
        struct branch entries[DEEPEST + CONTEXT];
        struct sample sample = in_process(make_steady_sample(&seed, entries));
        feed(fixture, edges_consumer(edges), 0, sample);
        left_sums += worker->stack_sums.branches == sample.branches.count;
        consumer_take(&helped, worker, &sample);
        feed(fixture, &alone, 0, sample);
    }
    ck_assert(left_sums > ROUNDS || widest_vectors() == VECTORS_PLAIN);

    const struct totals *got = consumer_result(&helped), *expected = consumer_result(&alone);
    const struct event_totals sum = totals_sum(got), expected_sum = totals_sum(expected);
    ck_assert_mem_eq(&sum, &expected_sum, offsetof(struct event_totals, has_branches));
    ck_assert_uint_eq(got->seen, expected->seen);
    ck_assert_uint_eq(got->backward_ranges, expected->backward_ranges);
    ck_assert_uint_eq(got->wrong_path_branches, expected->wrong_path_branches);
    ck_assert_uint_eq(false_repeats(&got->repeats), false_repeats(&expected->repeats));
    consumer_free(&helped);
    consumer_free(&alone);
    edges_free(edges);
    fixture_free(fixture);
}
END_TEST

START_TEST(the_totals_count_every_member_of_a_series)
{
    const struct branch entries[] = {{APP + 0x30, APP + 0x40, BRANCH_MISPREDICTED},
                                     {APP + 0x10, APP + 0x20, BRANCH_PREDICTED}};
    const struct series_member members[] = {{entries, 90, 1}, {entries, 10, 1}, {entries, 60, 1}};
    struct sample model = in_process(with_branches(entries, 2, STACK_HISTORY));
    model.has |= HAS_TIME;
    model.time = 50;
    struct fixture *fixture = fixture_new(NULL, NULL);
    struct consumer consumer;
    consumer_init(&consumer, &totals_consumer, fixture, 2);
    feed(fixture, &consumer, 0, model);
    totals_consumer.take_series(consumer.states[0], &fixture->workers[0],
                                &(struct stack_series){&model, ARRAY_SIZE(members), members});

    const struct totals *totals = consumer_result(&consumer);
    const struct event_totals sum = totals_sum(totals);
    ck_assert(sum.samples == 4 && sum.branches == 8 && sum.mispredicts == 4 && sum.judged == 8);
    ck_assert(totals->first_time == 10 && totals->last_time == 90);
    ck_assert_uint_eq(totals->activity->count, 4);
    consumer_free(&consumer);
    fixture_free(fixture);
}
END_TEST

static void count_branch(void *count, const struct branch_count *branch)
{
    *(size_t *)count += branch->count == 2 && branch->to.offset == branch->from.offset + 8;
}

/* More than the caches hold, so that the table has steps of its own to merge with theirs. */
START_TEST(a_large_table_has_each_branch_once)
{
    enum {
        DEPTH = 16,
        BRANCHES = 600000
    };
    struct fixture *fixture = fixture_new(NULL, NULL);
    struct edges *edges = edges_new(2);
    edges_require(edges, _i ? EDGES_CYCLES : 0);
    struct branch entries[DEPTH];
    for (u64 n = 0; n < (u64)2 * BRANCHES; n++) {
        u64 from = APP + n % BRANCHES * 16;
        entries[n % DEPTH] = (struct branch){from, from + 8};
        if (n % DEPTH == DEPTH - 1)
            feed(fixture, edges_consumer(edges), n >= BRANCHES,
                 with_branches(entries, DEPTH, STACK_FILTERED));
    }
    edges_seal(edges);
    size_t right = 0;
    edges_visit_branches(edges, count_branch, &right);
    ck_assert_uint_eq(right, BRANCHES);
    edges_free(edges);
    fixture_free(fixture);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_cache_counts_as_the_slow_way_does, 0, 2 * EDGES_EVIDENCE);
    tcase_add_loop_test(tests, the_totals_are_the_same_with_the_sums_that_it_leaves, 0, 2);
    tcase_add_test(tests, the_totals_count_every_member_of_a_series);
    tcase_add_loop_test(tests, a_large_table_has_each_branch_once, 0, 2);
}
