#include "model/tasks.h"

enum change_type {
    CHANGE_MAP,
    CHANGE_GENERATE,
    CHANGE_NAME,
    CHANGE_FORK,
    CHANGE_SWITCH
};

struct pending_change {
    u64 moment;
    u32 sequence;
    enum change_type type;
    i32 pid, tid;
    union {
        struct {
            enum mode mode;
            struct region region;
        };
        const char *name;
        struct {
            i32 parent_pid, parent_tid;
            bool inherits;
        };
        i32 cpu;
    };
};

void tasks_init(struct tasks *tasks)
{
    *tasks = (struct tasks){0};
    history_init(&tasks->spaces);
    history_init(&tasks->generated);
    patches_init(&tasks->patches);
    history_init(&tasks->names);
    history_init(&tasks->running);
    hashmap_init(&tasks->owners, 1, 1);
}

void tasks_free(struct tasks *tasks)
{
    vec_free(&tasks->pending);
    layouts_free(&tasks->layouts);
    history_free(&tasks->spaces);
    history_free(&tasks->generated);
    patches_free(&tasks->patches);
    history_free(&tasks->names);
    history_free(&tasks->running);
    hashmap_free(&tasks->owners);
}

static void defer(struct tasks *tasks, struct pending_change change)
{
    tasks->has_too_many |= tasks->changes == MAX_TASK_CHANGES;
    change.sequence = (u32)tasks->changes++;
    tasks->late_changes += change.moment < tasks->settled_until && change.type != CHANGE_GENERATE;
    if (!tasks->has_too_many)
        vec_push(&tasks->pending, change);
}

void tasks_map(struct tasks *tasks, u64 moment, enum mode mode, i32 pid, struct region region)
{
    tasks->has_user_mappings |= mode == MODE_USER;
    defer(tasks, (struct pending_change){moment, .type = CHANGE_MAP, .pid = pid, .tid = pid,
                                         .mode = mode, .region = region});
}

void tasks_generate(struct tasks *tasks, u64 moment, i32 pid, struct region region)
{
    tasks->has_generated_code = true;
    defer(tasks, (struct pending_change){moment, .type = CHANGE_GENERATE, .pid = pid, .tid = pid,
                                         .region = region});
}

void tasks_name(struct tasks *tasks, u64 moment, i32 pid, i32 tid, const char *name)
{
    defer(tasks, (struct pending_change){moment, .type = CHANGE_NAME, .pid = pid, .tid = tid,
                                         .name = name});
}

void tasks_fork(struct tasks *tasks, u64 moment, const struct task_change *fork)
{
    defer(tasks,
          (struct pending_change){moment, .type = CHANGE_FORK, .pid = fork->pid, .tid = fork->tid,
                                  .parent_pid = fork->parent_pid, .parent_tid = fork->parent_tid,
                                  .inherits = !fork->is_exec});
}

void tasks_switch(struct tasks *tasks, u64 moment, i32 cpu, i32 pid, i32 tid)
{
    defer(tasks, (struct pending_change){moment, .type = CHANGE_SWITCH, .pid = pid, .tid = tid,
                                         .cpu = cpu});
}

void tasks_renumber_modules(struct tasks *tasks, const struct place *origins, u64 kernel_start)
{
    while (tasks->renumbered < tasks->pending.count) {
        struct pending_change *change = &tasks->pending.items[tasks->renumbered++];
        if (change->type != CHANGE_MAP)
            continue;
        struct region *region = &change->region;
        region->bias += origins[region->module].offset;
        region->module = origins[region->module].module;
        if (!region->start && (change->mode == MODE_KERNEL || change->mode == MODE_GUEST_KERNEL))
            region->start = kernel_start;
    }
}

static void apply_fork(struct tasks *tasks, const struct pending_change *fork)
{
    u64 name = history_at(&tasks->names, (u32)fork->parent_tid, fork->moment, NULL);
    history_set(&tasks->names, (u32)fork->tid, fork->moment, name);
    if (fork->pid == fork->parent_pid || fork->pid != fork->tid)
        return;
    u64 parent = space_key(MODE_USER, fork->parent_pid);
    u64 layout = fork->inherits ? history_at(&tasks->spaces, parent, fork->moment, NULL) : 0;
    history_set(&tasks->spaces, space_key(MODE_USER, fork->pid), fork->moment, layout);
    u64 generated = history_at(&tasks->generated, (u32)fork->parent_pid, fork->moment, NULL);
    /* Even if there is none, since an earlier process may have had the pid. */
    if (tasks->has_generated_code && fork->inherits && (generated || !tasks->untimed))
        history_set(&tasks->generated, (u32)fork->pid, fork->moment, generated);
    layouts_freeze(&tasks->layouts);
}

static bool find_flagged(const struct tasks *tasks, u32 layout, u64 address, u32 flag,
                         struct region *found)
{
    *found = (struct region){.end = UINT64_MAX};
    return layout_find(&tasks->layouts, layout, address, found) && (found->flags & flag);
}

/* The first huge page may start a few mappings before the code does. */
static bool find_code_under(const struct tasks *tasks, u32 layout, struct region pages,
                            struct region *code)
{
    u64 at = pages.start;
    for (int step = 0; step < 4 && at < pages.end && at - pages.start < HUGE_PAGE_SIZE; step++) {
        if (find_flagged(tasks, layout, at, REGION_FILE_CODE, code))
            return true;
        at = code->end;
    }
    return false;
}

/*
 * A program moves its code to huge pages by mapping them over it and copying it back. If that was
 * before the recording began, the pages lie next to what is left of the file's mapping.
 */
static struct region keep_moved_code(const struct tasks *tasks, u32 layout, struct region region)
{
    struct region other;
    if ((region.flags & REGION_FILE_CODE) &&
        find_flagged(tasks, layout, region.start - 1, REGION_HUGE, &other) &&
        !(other.flags & REGION_DATA) && region.start + region.bias >= region.start - other.start)
        region.start = other.start;
    if (!(region.flags & REGION_HUGE))
        return region;
    if (find_code_under(tasks, layout, region, &other) &&
        region.end < add_saturating(other.end, HUGE_PAGE_SIZE))
        return other;
    if (!(region.flags & REGION_DATA) &&
        find_flagged(tasks, layout, region.start - 1, REGION_FILE_CODE, &other) &&
        other.end == region.start) {
        other.end = region.end;
        return other;
    }
    return region;
}

static void lay_over(struct tasks *tasks, struct history *spaces, u64 key,
                     const struct pending_change *change)
{
    u32 layout = (u32)history_at(spaces, key, change->moment, NULL);
    struct region region = keep_moved_code(tasks, layout, change->region);
    history_set(spaces, key, change->moment, layout_insert(&tasks->layouts, layout, region));
}

static void apply(struct tasks *tasks, const struct pending_change *change)
{
    switch (change->type) {
    case CHANGE_MAP:
        lay_over(tasks, &tasks->spaces, space_key(change->mode, change->pid), change);
        break;
    case CHANGE_GENERATE:
        lay_over(tasks, &tasks->generated, (u32)change->pid, change);
        break;
    case CHANGE_NAME:
        history_set(&tasks->names, (u32)change->tid, change->moment, (uintptr_t)change->name);
        break;
    case CHANGE_FORK:
        apply_fork(tasks, change);
        break;
    case CHANGE_SWITCH:
        /* Inverted, so that "not known" is the history's 0. */
        history_set(&tasks->running, (u32)change->cpu, change->moment,
                    ~((u64)(u32)change->pid << 32 | (u32)change->tid));
        break;
    }
    *hashmap_put(&tasks->owners, &(u64){(u32)change->tid}) = (u32)change->pid;
}

static int compare_changes(const void *left, const void *right)
{
    const struct pending_change *a = left, *b = right;
    return a->moment != b->moment ? COMPARE(a->moment, b->moment)
                                  : COMPARE(a->sequence, b->sequence);
}

/* Applies the changes up to and including `last`. */
static bool apply_changes(struct tasks *tasks, u64 last, struct error *error)
{
    if (tasks->has_too_many)
        return fail(error,
                    "more than %d mappings, forks, thread names and context switches, "
                    "which is the limit",
                    MAX_TASK_CHANGES);
    vec_sort(&tasks->pending, compare_changes);
    struct pending_change *changes = tasks->pending.items;
    size_t done = 0;
    for (; done < tasks->pending.count && changes[done].moment <= last; done++) {
        if (!done || changes[done].moment != changes[done - 1].moment)
            layouts_freeze(&tasks->layouts);
        apply(tasks, &changes[done]);
    }
    tasks->renumbered = tasks->pending.count -= done;
    if (done)
        memmove(changes, changes + done, tasks->pending.count * sizeof *changes);
    return true;
}

bool tasks_settle(struct tasks *tasks, u64 until, struct error *error)
{
    tasks->settled_until = until;
    return !until || apply_changes(tasks, until - 1, error);
}

bool tasks_seal(struct tasks *tasks, struct error *error)
{
    if (!apply_changes(tasks, UINT64_MAX, error))
        return false;
    vec_free(&tasks->pending);
    patches_seal(&tasks->patches);
    return true;
}

const char *tasks_name_at(const struct tasks *tasks, i32 tid, u64 moment)
{
    const char *name = (const char *)history_at(&tasks->names, (u32)tid, moment, NULL);
    if (!name && tasks->untimed)
        name = (const char *)history_at(&tasks->names, (u32)tid, UINT64_MAX, NULL);
    /* No record ever names the idle task. */
    return !name && !tid ? "swapper" : name;
}

const char *tasks_name_of(const struct tasks *tasks, const struct sample *sample)
{
    return sample->has & HAS_TID ? tasks_name_at(tasks, sample->tid, sample->moment) : NULL;
}

i32 tasks_pid_of(const struct tasks *tasks, i32 tid)
{
    const u64 *pid = hashmap_get(&tasks->owners, &(u64){(u32)tid});
    return pid ? (i32)*pid : -1;
}

bool tasks_running(const struct tasks *tasks, i32 cpu, u64 moment, i32 *pid, i32 *tid,
                   struct moment_range *valid)
{
    u64 both = ~history_at(&tasks->running, (u32)cpu, moment, valid);
    *pid = (i32)(both >> 32);
    *tid = (i32)both;
    return *tid != -1;
}
