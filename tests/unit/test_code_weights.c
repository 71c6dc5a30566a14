/* The weights of functions against a plain array. Events and modules collide in the recent code. */
#include "aggregate/code_weights.h"
#include "tests/unit/fixture.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"

enum {
    EVENTS = 500,
    MODULES = 2,
    PLACES = 200000
};

struct cell {
    u64 weight, lowest;
};

static void take_code(void *cells, const struct weighed_code *code)
{
    struct cell *cell =
        &((struct cell *)cells)[code->event * MODULES + code->place.module - APP_MODULE];
    ck_assert(!cell->weight && !code->name);
    *cell = (struct cell){code->weight, code->place.offset};
}

START_TEST(unnamed_code_is_weighed_by_event_and_module)
{
    struct fixture *fixture = fixture_new(NULL, NULL);
    struct code_weights *weights = code_weights_new(fixture->symbols, 2);
    struct cell expected[EVENTS * MODULES] = {0}, got[EVENTS * MODULES] = {0};
    u64 seed = 1;
    for (unsigned i = 0; i < PLACES; i++) {
        u32 index = (u32)(next_random(&seed) % ARRAY_SIZE(expected));
        struct place place = {APP_MODULE + index % MODULES, next_random(&seed) % FILE_SIZE};
        struct cell *cell = &expected[index];
        cell->lowest = cell->weight ? MIN(cell->lowest, place.offset) : place.offset;
        cell->weight += 1 + i % 7;
        add_code_weight(find_recent_code(code_weigher_of(weights, i % 2), index / MODULES, place),
                        place.offset, 1 + i % 7);
    }
    code_weights_visit(weights, take_code, got);
    ck_assert(!memcmp(got, expected, sizeof got));
    code_weights_free(weights);
    fixture_free(fixture);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, unnamed_code_is_weighed_by_event_and_module);
}
