/*
 * Processes and threads over time: who had what mapped, and what they were called. A decoder
 * reports changes in any order during its first pass; after tasks_seal, any worker can ask about
 * any moment.
 */
#pragma once

#include "base/error.h"
#include "model/patches.h"
#include "model/sample.h"

enum {
    MAX_TASK_CHANGES = 1 << 24
};

struct pending_change;

struct tasks {
    VEC(struct pending_change) pending;
    size_t renumbered; /* of those */
    size_t changes;    /* in all */
    u64 settled_until;
    u64 late_changes; /* that came when their moment had been settled */
    struct layouts layouts;
    struct history spaces;    /* layouts, by space_key */
    struct history generated; /* layouts of the code in jitdump files, by pid */
    struct patches patches;
    struct history names;   /* by tid */
    struct history running; /* by CPU */
    struct hashmap owners;  /* pid by tid */
    bool has_too_many;      /* changes, so tasks_seal will fail */
    bool has_user_mappings;
    bool has_generated_code;
    bool is_bare_guest;    /* nothing is mapped, so --binary serves a guest as it does the host */
    bool parts_hypervisor; /* its addresses are not those of the process that it interrupted */
    /* Moments are positions in the file, so a mapping may well follow the samples that need it. */
    bool untimed;
};

/* A host has one kernel; guest kernels go by the pid of their VM, or 0 for "any". */
static inline u64 space_key(enum mode mode, i32 pid)
{
    return (u64)mode << 32 | (mode == MODE_KERNEL ? 0 : (u32)pid);
}

void tasks_init(struct tasks *tasks);
void tasks_free(struct tasks *tasks);

/* `mode` is MODE_USER, MODE_KERNEL or one of the guest's two. */
void tasks_map(struct tasks *tasks, u64 moment, enum mode mode, i32 pid, struct region region);
/* Generated code lies over the process's anonymous memory, however often that is mapped again. */
void tasks_generate(struct tasks *tasks, u64 moment, i32 pid, struct region region);
/* `name` must outlive the tasks: take it from the catalog's pool. */
void tasks_name(struct tasks *tasks, u64 moment, i32 pid, i32 tid, const char *name);
void tasks_fork(struct tasks *tasks, u64 moment, const struct task_change *fork);
/* From this moment the CPU runs this thread; -1 for one that is not known. */
void tasks_switch(struct tasks *tasks, u64 moment, i32 cpu, i32 pid, i32 tid);

/*
 * For a decoder that mapped under provisional numbers since the last call: offset 0 of module n
 * becomes origins[n]. A kernel that was mapped from 0 then starts at `kernel_start`.
 */
void tasks_renumber_modules(struct tasks *tasks, const struct place *origins, u64 kernel_start);

/* Makes the moments before `until` known, while more changes are to come. Locators go stale. */
bool tasks_settle(struct tasks *tasks, u64 until, struct error *error);
bool tasks_seal(struct tasks *tasks, struct error *error);

/* NULL if the thread has no name then. */
const char *tasks_name_at(const struct tasks *tasks, i32 tid, u64 moment);
/* The name of the sample's thread, or NULL. */
const char *tasks_name_of(const struct tasks *tasks, const struct sample *sample);
/* -1 if the thread was never mentioned. */
i32 tasks_pid_of(const struct tasks *tasks, i32 tid);
/* Narrows `valid`, if given, to the moments for which the answer holds. */
bool tasks_running(const struct tasks *tasks, i32 cpu, u64 moment, i32 *pid, i32 *tid,
                   struct moment_range *valid);
