#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cpu_quota.h"
#include "tests/unit/unit.h"

#define UNIFIED "30 23 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define OLD(top)                                       \
    "39 36 0:35 / /set rw - cgroup cgroup rw,cpuset\n" \
    "37 36 0:33 " top " /cg rw,relatime - cgroup cgroup rw,cpuacct,cpu\n"

static const struct machine {
    unsigned expected;
    const char *mounts, *groups;
    struct {
        const char *path, *text;
    } files[4];
} machines[] = {
    /* docker --cpus 2.5, in a namespace of its own */
    {3, UNIFIED, "0::/\n", {{"cg/cpu.max", "250000 100000\n"}}},
    {1, UNIFIED, "0::/\n", {{"cg/cpu.max", "1000 100000\n"}}},
    {UINT_MAX, UNIFIED, "0::/\n", {{"cg/cpu.max", "max 100000\n"}}},
    /* A slice above the service has the tighter limit, and its neighbour's is no concern. */
    {4,
     UNIFIED,
     "0::/a/b\n",
     {{"cg/a/b/cpu.max", "800000 100000\n"},
      {"cg/a/cpu.max", "200000 50000\n"},
      {"cg/c/cpu.max", "100000 100000\n"}}},
    /* Version 1, where the container sees its own group as the top of the mount. */
    {2,
     OLD("/docker/1f"),
     "5:cpuset:/\n4:cpuacct,cpu:/docker/1f/job\n",
     {{"cg/job/cpu.cfs_quota_us", "200000\n"},
      {"cg/job/cpu.cfs_period_us", "100000\n"},
      {"cg/cpu.cfs_quota_us", "600000\n"},
      {"cg/cpu.cfs_period_us", "100000\n"}}},
    {UINT_MAX,
     OLD("/"),
     "4:cpuacct,cpu:/\n",
     {{"cg/cpu.cfs_quota_us", "-1\n"}, {"cg/cpu.cfs_period_us", "100000\n"}}},
    {UINT_MAX, UNIFIED, "0::/\n", {{"cg/cpu.max", "100000 0\n"}}},
    {UINT_MAX, " - cgroup2\n", "nonsense\n"},
};

static void write_file(const char *root, const char *name, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "we");
    ck_assert(file && fputs(text, file) >= 0 && !fclose(file));
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

START_TEST(the_tightest_quota_counts)
{
    const struct machine *machine = &machines[_i];
    char root[] = "/tmp/bsdecode-quota-XXXXXX";
    ck_assert(mkdtemp(root));
    write_file(root, "proc/self/mountinfo", machine->mounts);
    write_file(root, "proc/self/cgroup", machine->groups);
    for (size_t i = 0; i < ARRAY_SIZE(machine->files) && machine->files[i].path; i++)
        write_file(root, machine->files[i].path, machine->files[i].text);
    unsigned quota = cpu_quota(root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    ck_assert_uint_eq(quota, machine->expected);
    ck_assert_uint_eq(cpu_quota(root), UINT_MAX);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_tightest_quota_counts, 0, ARRAY_SIZE(machines));
}
