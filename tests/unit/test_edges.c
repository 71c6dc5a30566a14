/* The edge count against plain arrays, for every set of details, and the numbers of branches. */
#include "aggregate/branch_numbers.h"
#include "aggregate/edges.h"
#include "tests/unit/fixture.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"

enum {
    POINTS = 12,
    DEPTH = 16,
    STACKS = 3000
};

/* Near and far in one file, in another, in none, and in the kernel. */
static const u64 points[POINTS] = {
    APP + 0x10,     APP + 0x20,     APP + 0x30,         APP + 0x40,
    APP + 0x500,    APP + 0x20000,  LIBRARY + 0x11,     LIBRARY + 0x21,
    0x7f0000000012, 0x7f0100000022, 0xffffffff81000013, 0xffffffff81000023,
};

static int file_of(size_t point)
{
    return point < 6 ? 0 : (int)point / 2;
}

static size_t point_at(struct place place)
{
    u64 address = place.offset + (place.module == APP_MODULE       ? APP
                                  : place.module == LIBRARY_MODULE ? LIBRARY
                                                                   : 0);
    size_t point = 0;
    while (point < POINTS && points[point] != address)
        point++;
    ck_assert_uint_lt(point, POINTS);
    return point;
}

struct cell {
    u64 count, mispredicts, cycles_after_miss, range_count, range_cycles;
};

struct matrix {
    struct cell cells[POINTS][POINTS];
    u64 left_out;
};

/* The newest branch is never repeated, so every forward range in one file ran. */
static void make_stack(u64 *seed, struct branch *entries, struct matrix *expected)
{
    size_t choice = next_random(seed) % 2 ? 4 : POINTS, newer_from = 0;
    for (size_t i = 0; i < DEPTH; i++) {
        size_t from = i ? 1 + next_random(seed) % (choice - 1) : 0, to = next_random(seed) % choice;
        u64 missed = next_random(seed) % 4 == 0,
            after = i ? branch_cycles(entries[i - 1].flags) : 0;
        entries[i] = (struct branch){points[from], points[to],
                                     (missed ? BRANCH_MISPREDICTED : BRANCH_PREDICTED) |
                                         next_random(seed) % 9 << BRANCH_CYCLES_SHIFT};
        expected->cells[from][to].count++;
        expected->cells[from][to].mispredicts += missed;
        expected->cells[from][to].cycles_after_miss += missed * after;
        bool ran = i && file_of(to) == file_of(newer_from) && to <= newer_from;
        expected->cells[to][newer_from].range_count += ran;
        expected->cells[to][newer_from].range_cycles += ran * after;
        expected->left_out += i && !ran;
        newer_from = from;
    }
}

static void take_branch(void *context, const struct branch_count *branch)
{
    struct cell *cell =
        &((struct matrix *)context)->cells[point_at(branch->from)][point_at(branch->to)];
    ck_assert(!cell->count && branch->has_prediction && branch->is_taken);
    *cell = (struct cell){branch->count, branch->mispredicts, branch->after_miss.total};
}

static void take_range(void *context, const struct range_count *range)
{
    struct cell *cell =
        &((struct matrix *)context)->cells[point_at(range->start)][point_at(range->end)];
    ck_assert(!cell->range_count);
    cell->range_count = range->count;
    cell->range_cycles = range->cycles.total;
}

static void compare(const struct matrix *got, const struct matrix *expected, unsigned details)
{
    bool has_ranges = details & EDGES_RANGES, has_cycles = details & EDGES_CYCLES;
    ck_assert_uint_eq(got->left_out, has_ranges ? expected->left_out : 0);
    for (size_t from = 0; from < POINTS; from++) {
        for (size_t to = 0; to < POINTS; to++) {
            struct cell cell = expected->cells[from][to];
            cell.cycles_after_miss *= has_cycles && (details & EDGES_PENALTIES);
            cell.range_count *= has_ranges;
            cell.range_cycles *= has_ranges && has_cycles;
            ck_assert_mem_eq(&got->cells[from][to], &cell, sizeof cell);
        }
    }
}

START_TEST(counts_are_exact_whatever_the_details)
{
    const unsigned details = (unsigned)_i;
    struct fixture *fixture = fixture_new(NULL, NULL);
    struct edges *edges = edges_new(2);
    edges_require(edges, details);
    AUTO_FREE struct matrix *expected = NEW(struct matrix), *got = NEW(struct matrix);
    u64 seed = 1;
    for (unsigned i = 0; i < STACKS; i++) {
        struct branch entries[DEPTH];
        make_stack(&seed, entries, expected);
        feed(fixture, edges_consumer(edges), i % 2, with_branches(entries, DEPTH, STACK_HISTORY));
    }
    edges_seal(edges);
    edges_visit_branches(edges, take_branch, got);
    got->left_out = edges_visit_ranges(edges, &(struct repeats){0}, take_range, got);
    compare(got, expected, details);
    edges_free(edges);
    fixture_free(fixture);
}
END_TEST

START_TEST(call_stacks_are_counted_only_on_request)
{
    struct fixture *fixture = fixture_new(NULL, NULL);
    struct edges *edges = edges_new(2);
    edges_require(edges, _i ? EDGES_CALL_STACKS : 0);
    feed(fixture, edges_consumer(edges), 0,
         with_branches((struct branch[]){{APP + 1, APP + 2}, {0, 0}}, 2, STACK_CALLS));
    edges_seal(edges);
    ck_assert(edges_are_empty(edges) == !_i);
    ck_assert_uint_eq(edges_call_stack_entries(edges), !_i);
    edges_free(edges);
    fixture_free(fixture);
}
END_TEST

START_TEST(workers_agree_on_numbers_when_their_caches_overflow)
{
    enum {
        BRANCHES = 200000,
        AT_ONCE = 100
    };
    struct branch_numbers shared;
    struct number_cache caches[2];
    branch_numbers_init(&shared);
    size_t wrong = 0;
    for (size_t i = 0; i < ARRAY_SIZE(caches); i++)
        number_cache_init(&caches[i], &shared, 0);
    for (u32 first = 0; first < 3 * BRANCHES; first += AT_ONCE) {
        struct pair_key keys[AT_ONCE];
        u32 numbers[AT_ONCE];
        for (u32 i = 0; i < AT_ONCE; i++) {
            /* Some differ only in bits that a bucket has no room for. */
            u64 n = (first + i) % BRANCHES, far = n % 10 == 1 ? BIT(40) : 0;
            keys[i] = pair_key(0, (struct place){APP_MODULE, n / 2 + far},
                               (struct place){far ? APP_MODULE : APP_MODULE + n % 2, 5}, false);
        }
        number_branches(&caches[first / BRANCHES == 1], keys, AT_ONCE, numbers);
        for (u32 i = 0; i < AT_ONCE; i++)
            wrong += memcmp(&shared.branches.items[numbers[i] - 1], &keys[i], sizeof *keys) != 0;
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(shared.branches.count, BRANCHES);
    for (size_t i = 0; i < ARRAY_SIZE(caches); i++)
        number_cache_free(&caches[i]);
    branch_numbers_free(&shared);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, counts_are_exact_whatever_the_details, 0, 2 * EDGES_EVIDENCE);
    tcase_add_loop_test(tests, call_stacks_are_counted_only_on_request, 0, 2);
    tcase_add_test(tests, workers_agree_on_numbers_when_their_caches_overflow);
}
