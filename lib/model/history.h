/* Values that change over time, by key: a process's mappings, a thread's name, a CPU's thread. */
#pragma once

#include "base/hashmap.h"

struct history {
    struct hashmap keys;
};

/* The moments from `from` up to but not including `until`. */
struct moment_range {
    u64 from, until;
};

void history_init(struct history *history);
void history_free(struct history *history);

/* A moment before the key's last one counts as that one. */
void history_set(struct history *history, u64 key, u64 moment, u64 value);

/* The value at `moment`, or 0 if it had none yet. Narrows `valid`, if given, to when that holds. */
u64 history_at(const struct history *history, u64 key, u64 moment, struct moment_range *valid);
