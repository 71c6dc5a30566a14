/* The text of an LBR dump: lines of `MSR VALUE`, divided into snapshots. */
#pragma once

#include "base/notes.h"

struct reading {
    u32 msr;
    bool after_blank; /* a blank line precedes it */
    u64 value;
    size_t line;
};

/* A run of readings in which no register comes twice. */
struct snapshot {
    size_t first, count;
    i32 cpu; /* -1 if neither a heading nor its lines gave it */
};

struct readings {
    VEC(struct reading) all;
    VEC(struct snapshot) snapshots;
    char *layout; /* from an `nr=...` line, or NULL */
    size_t unreadable_lines;
};

void readings_parse(struct readings *readings, struct span bytes, struct notes *notes);
void readings_free(struct readings *readings);

/* The first value of the register anywhere in the file. */
bool readings_find(const struct readings *readings, u32 msr, u64 *value);
