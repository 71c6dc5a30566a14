/*
 * Turns addresses into places. Each worker has a locator of its own, which it points at a sample's
 * process and moment; nearly every address then falls in the same region as the one before.
 */
#pragma once

#include "model/tasks.h"

/* The layouts that are searched, in order. */
struct locator_scope {
    u32 user, kernel;
    u32 eventual;  /* the process's last layout, in an untimed recording */
    u32 generated; /* lies over all of the process but the code of its files */
    u32 is_guest;
    u32 patches; /* the version of the kernel's code, which changes no place */
};

struct scoped_region {
    struct locator_scope scope;
    struct region region;
};

/* Where a process left off. */
struct parked_process {
    struct scoped_region last;
    i32 pid;
    struct moment_range valid;
};

struct locator {
    const struct tasks *tasks;
    struct region last;
    struct locator_scope scope;
    i32 pid;
    struct moment_range valid;
    struct parked_process by_process[64];
    struct scoped_region cache[256];
};

void locator_init(struct locator *locator, const struct tasks *tasks);

/* A `pid` of -1 is an unknown process. */
void locator_select(struct locator *locator, i32 pid, u64 moment, bool is_guest);

static inline bool lasts_at(struct moment_range valid, u64 moment)
{
    return moment >= valid.from && moment < valid.until;
}

static inline size_t parking_place(const struct locator *locator, i32 pid)
{
    return (u32)pid % ARRAY_SIZE(locator->by_process);
}

/* A region that a process of the host has at that moment, if one is at hand, or an empty one. NULL
 * if the process must be selected first. */
static inline const struct region *recent_region(const struct locator *locator, i32 pid, u64 moment)
{
    const struct parked_process *parked = &locator->by_process[parking_place(locator, pid)];
    if (pid != parked->pid || parked->last.scope.is_guest || !lasts_at(parked->valid, moment))
        return NULL;
    return pid == locator->pid ? &locator->last : &parked->last.region;
}

static inline bool is_hypervisor(const struct locator *locator, enum mode mode)
{
    return UNLIKELY(mode == MODE_HYPERVISOR) && locator->tasks->parts_hypervisor;
}

/* A guest's sample can have frames of the host's process that runs it, and the other way round. */
static inline void locator_enter_mode(struct locator *locator, const struct sample *sample,
                                      enum mode mode)
{
    bool has_process = (sample->has & HAS_PID) && !is_hypervisor(locator, mode);
    locator_select(locator, has_process ? sample->pid : -1, sample->moment, mode_is_guest(mode));
}

static inline void locator_enter(struct locator *locator, const struct sample *sample)
{
    locator_enter_mode(locator, sample, sample->mode);
}

/* The mapping, or the hole between mappings, that holds the address. Valid until the next call. */
const struct region *locate_region(struct locator *locator, u64 address);

static inline struct place locate(struct locator *locator, u64 address)
{
    const struct region *region = &locator->last;
    if (UNLIKELY(address - region->start >= region->end - region->start))
        region = locate_region(locator, address);
    return (struct place){region->module, address + region->bias};
}

/* A return address belongs with the call before it, which can be the last thing in its mapping. */
static inline struct place locate_frame(struct locator *locator, u64 address, bool is_return)
{
    struct place place = locate(locator, address - is_return);
    place.offset += is_return;
    return place;
}

/* Enters the sample and finds its instruction. */
static inline struct place locate_sample(struct locator *locator, const struct sample *sample)
{
    locator_enter(locator, sample);
    if (sample->has & HAS_PLACE)
        return sample->place;
    if (!(sample->has & HAS_IP))
        return (struct place){MODULE_UNKNOWN, 0};
    struct place place = locate(locator, sample->ip);
    if (is_hypervisor(locator, sample->mode) && place.module == MODULE_BARE_USER)
        place.module = MODULE_UNKNOWN;
    return place;
}
