/*
 * Cache lines that cores take away from each other. A first scan finds the lines that have
 * contended loads, and a second one counts every access to those. So memory follows the contended
 * lines, however much other data a program touches.
 */
#pragma once

#include "aggregate/datum.h"
#include "base/map.h"
#include "scan/scan.h"

#define NO_ID (-1)

/* The spaces of a line that are no process. */
#define SPACE_PHYSICAL BIT(32)
#define SPACE_KERNEL BIT(33)

struct line_key {
    u64 space; /* the pid, unless all processes see the address alike */
    u64 address;
};

struct access_key {
    struct line_key line;
    u64 byte; /* in the line */
    struct place_key instruction;
    i32 tid, cpu; /* or NO_ID */
};

struct access_sums {
    u64 loads, stores;
    u64 atomics;         /* loads that also write */
    u64 contended, hitm; /* the second is part of the first */
    u64 latency, timed;  /* of the contended loads */
    /* Where samples differ, these are the greatest, so that the order of samples does not show. */
    u64 size;
    u64 virtual_line;
    datum data;
};

/* One thread's accesses to one byte, by one instruction on one CPU. */
struct line_access {
    struct access_key key;
    struct access_sums sums;
};

struct shared_line {
    const struct line_access *accesses; /* by byte, instruction, thread and CPU */
    size_t count;
};

struct sharing {
    struct symbols *symbols;
    MAP(struct line_key, u64) contended;
    VEC(u64) contended_by_event;
    u64 without_address; /* contended loads */
    bool has_snoops;     /* some load said whether it was contended */
    MAP(struct access_key, struct access_sums) accesses;

    /* After sharing_seal. */
    VEC(struct line_access) sorted;
    VEC(struct shared_line) lines;
};

/* For the first scan. Its context is a struct sharing that is all zero but for `symbols`. */
extern const struct consumer_type contention_consumer;

/* After each recording's first scan. */
void sharing_scan_again(struct sharing *sharing, struct scan scan);
void sharing_seal(struct sharing *sharing);
void sharing_free(struct sharing *sharing);

void add_access_sums(struct access_sums *into, const struct access_sums *from);
