/*
 * "By function", "by thread", "by page": a grouping turns a sample into a few integer key words,
 * and those words back into table columns. Views that can be broken down share it.
 */
#pragma once

#include "model/scan.h"
#include "symbols/symbols.h"
#include "table/table.h"

enum group_key {
    /* These four describe the code, each more finely than the last, and the finest given counts. */
    GROUP_DSO,
    GROUP_FUNCTION,
    GROUP_LINE,
    GROUP_INSTRUCTION,
    GROUP_PROCESS,
    GROUP_THREAD,
    GROUP_COMM,
    GROUP_CPU,
    GROUP_MODE,
    GROUP_DOMAIN,
    GROUP_CACHE_LINE,
    GROUP_PAGE,
    GROUP_LEVEL,
    GROUP_KEY_COUNT,
};

#define GROUP_KEYS(key) (1U << (key))
#define GROUP_KEYS_OF_CODE (GROUP_KEYS(GROUP_PROCESS) - 1)
#define GROUP_KEYS_OF_ANY_SAMPLE (GROUP_KEYS(GROUP_CACHE_LINE) - 1)
#define GROUP_KEYS_OF_DATA (GROUP_KEYS(GROUP_CACHE_LINE) | GROUP_KEYS(GROUP_PAGE))

enum {
    MAX_GROUP_WORDS = 16
};

struct grouping {
    u32 keys;
    VEC(char *) fields; /* for a view that groups by payload fields */
};

/* By its name or an alias. */
bool group_key_from(struct span word, enum group_key *key);
const char *group_key_name(enum group_key key);

/* How many words a key has. The first holds the event, in its low 16 bits. */
unsigned grouping_words(const struct grouping *grouping);

/* One worker's means of making keys. It looks each distinct place up only once. */
struct grouper {
    u32 keys;
    const struct catalog *catalog;
    struct symbols *symbols;
    struct hashmap folded;
};

void grouper_init(struct grouper *grouper, const struct grouping *grouping,
                  const struct catalog *catalog, struct symbols *symbols);
void grouper_free(struct grouper *grouper);

/* `place` is the sample's own (locate_sample), or that of one of its frames. */
void grouper_key(struct grouper *grouper, const struct scan_worker *worker,
                 const struct sample *sample, struct place place, u64 *key);

/* Says which key samples with these HAS_* bits cannot be told apart by; NULL if there is none. */
const char *grouping_remark(const struct grouping *grouping, u32 has);

/* Returns the first column. */
size_t add_group_columns(struct table *table, const struct grouping *grouping);

/* Adds the key's row, and returns it. */
size_t add_group_row(struct table *table, size_t first, const struct grouping *grouping,
                     const struct catalog *catalog, const u64 *key);
