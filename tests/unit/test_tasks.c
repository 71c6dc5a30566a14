#include "model/locator.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"

enum {
    MOMENTS = 120,
    PROCESSES = 4,
    ADDRESSES = 64
};

/* The plainest possible model: every address of every process at every moment. */
static struct place truth[MOMENTS][PROCESSES][ADDRESSES];

static void change_at_random(struct tasks *tasks, u64 moment, u64 *seed)
{
    i32 pid = (i32)(next_random(seed) % PROCESSES), parent = (pid + 1) % PROCESSES;
    if (next_random(seed) % 8 == 0) {
        tasks_fork(tasks, moment, &(struct task_change){pid, pid, parent, parent});
        memcpy(truth[moment][pid], truth[moment][parent], sizeof truth[moment][pid]);
        return;
    }
    struct region region = {.start = next_random(seed) % ADDRESSES};
    u64 size = next_random(seed) % 24;
    region.end = MIN(region.start + size, ADDRESSES);
    region.bias = next_random(seed);
    region.module = FIRST_NAMED_MODULE + (u32)(region.bias % 1000);
    tasks_map(tasks, moment, MODE_USER, pid, region);
    for (u64 address = region.start; address < region.end; address++)
        truth[moment][pid][address] = (struct place){region.module, address + region.bias};
}

START_TEST(every_past_layout_can_be_asked_about)
{
    CLEANUP(tasks_free) struct tasks tasks;
    struct locator locator;
    u64 seed = (u64)_i, wrong = 0;
    tasks_init(&tasks);
    memset(truth, 0, sizeof truth);
    for (u64 moment = 1; moment < MOMENTS; moment++) {
        memcpy(truth[moment], truth[moment - 1], sizeof truth[moment]);
        for (u64 changes = next_random(&seed) % 5; changes; changes--)
            change_at_random(&tasks, moment, &seed);
    }
    ck_assert(tasks_seal(&tasks, &(struct error){0}));
    locator_init(&locator, &tasks);
    for (int query = 0; query < 50000; query++) {
        u64 moment = next_random(&seed) % MOMENTS, pid = next_random(&seed) % PROCESSES;
        u64 address = next_random(&seed) % ADDRESSES;
        struct place expected = truth[moment][pid][address];
        locator_select(&locator, (i32)pid, moment, false);
        struct place found = locate(&locator, address);
        wrong += found.module != expected.module ||
                 found.offset != (expected.module ? expected.offset : address);
    }
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_past_layout_can_be_asked_about, 0, 10);
}
