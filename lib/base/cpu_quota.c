#include "base/cpu_quota.h"

#include <limits.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

static FILE *open_in(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    return fopen(path, "re");
}

/* The word at `index`. It is 0 if there is none, and for "max" and -1, which mean no limit. */
static u64 read_number(const char *folder, const char *name, unsigned index)
{
    CLEANUP(close_file) FILE *file = open_in(folder, name);
    char line[64];
    if (!file || !fgets(line, sizeof line, file))
        return 0;
    struct span rest = span_of(line), word;
    do
        word = span_next_word(&rest, " \n");
    while (index--);
    u64 number;
    return parse_u64(word, 10, &number) ? number : 0;
}

static unsigned quota_of(const char *group, bool is_unified)
{
    u64 quota = read_number(group, is_unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (!quota)
        return UINT_MAX;
    u64 period =
        is_unified ? read_number(group, "cpu.max", 1) : read_number(group, "cpu.cfs_period_us", 0);
    return period ? (unsigned)MIN((quota - 1) / period + 1, UINT_MAX) : UINT_MAX;
}

static bool lists_cpu(struct span list)
{
    for (struct span word; (word = span_next_word(&list, ",\n")).size;)
        if (span_equals(word, "cpu"))
            return true;
    return false;
}

/* Lines are "4:cpu,cpuacct:/path", and "0::/path" for the unified hierarchy of version 2. */
static char *own_group(const char *root, bool is_unified)
{
    CLEANUP(close_file) FILE *file = open_in(root, "proc/self/cgroup");
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; file && getline(&line, &room, file) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && (is_unified ? !*controllers : lists_cpu(span_of(controllers))))
            return xstrdup(strsep(&rest, "\n"));
    }
    return NULL;
}

/* In a container, the mount often shows only the part of the hierarchy from `top` down. */
static unsigned quota_in_mount(const char *root, struct span top, struct span mount,
                               bool is_unified)
{
    AUTO_FREE char *own = own_group(root, is_unified);
    if (!own)
        return UINT_MAX;
    size_t shared = span_equals(top, "/") ? 0 : top.size;
    bool is_below = !strncmp(own, (const char *)top.data, shared) && strchr("/", own[shared]);
    AUTO_FREE char *group =
        xasprintf("%s%.*s%s", root, (int)mount.size, mount.data, is_below ? own + shared : "");
    char *below = group + strlen(root) + mount.size;
    unsigned quota = quota_of(group, is_unified);
    for (char *slash; (slash = strrchr(below, '/'));) {
        *slash = 0;
        unsigned above = quota_of(group, is_unified);
        quota = MIN(quota, above);
    }
    return quota;
}

/* "36 27 0:32 TOP MOUNT rw,relatime shared:9 - TYPE source OPTIONS" */
static unsigned quota_by_mount_line(const char *root, const char *line)
{
    const char *dash = strstr(line, " - cgroup");
    if (!dash)
        return UINT_MAX;
    struct span head = span_of(line), tail = span_of(dash), before[5], after[4];
    for (size_t i = 0; i < ARRAY_SIZE(before); i++)
        before[i] = span_next_word(&head, " ");
    for (size_t i = 0; i < ARRAY_SIZE(after); i++)
        after[i] = span_next_word(&tail, " ");
    bool is_unified = span_equals(after[1], "cgroup2");
    return is_unified || lists_cpu(after[3])
               ? quota_in_mount(root, before[3], before[4], is_unified)
               : UINT_MAX;
}

unsigned cpu_quota(const char *root)
{
    CLEANUP(close_file) FILE *mounts = open_in(root, "proc/self/mountinfo");
    AUTO_FREE char *line = NULL;
    unsigned least = UINT_MAX;
    for (size_t room = 0; mounts && getline(&line, &room, mounts) > 0;) {
        unsigned quota = quota_by_mount_line(root, line);
        least = MIN(least, quota);
    }
    return least;
}
