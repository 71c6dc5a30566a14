/*
 * "By function", "by thread", "by page": a grouping turns a sample into a key of a few words, and
 * reads the parts of such a key back. Keys are packed, since one is hashed for every sample.
 */
#pragma once

#include "model/worker.h"
#include "symbols/resolve.h"

enum group_key {
    /* These four describe the code, each more finely than the last, and the finest given counts. */
    GROUP_DSO,
    GROUP_FUNCTION,
    GROUP_LINE,
    GROUP_INSTRUCTION,

    GROUP_TIME,
    GROUP_PROCESS,
    GROUP_THREAD,
    GROUP_COMM,
    GROUP_CPU,
    GROUP_MODE,
    GROUP_DOMAIN,

    GROUP_CACHE_LINE,
    GROUP_PAGE,
    GROUP_DATA,
    GROUP_LEVEL,
    GROUP_KEY_COUNT,
};

#define GROUP_KEYS(key) (1U << (key))
#define GROUP_KEYS_OF_CODE (GROUP_KEYS(GROUP_TIME) - 1)
#define GROUP_KEYS_OF_ANY_SAMPLE (GROUP_KEYS(GROUP_CACHE_LINE) - 1)
#define GROUP_KEYS_OF_TASKS \
    (GROUP_KEYS(GROUP_PROCESS) | GROUP_KEYS(GROUP_THREAD) | GROUP_KEYS(GROUP_COMM))
#define GROUP_KEYS_OF_DATA \
    (GROUP_KEYS(GROUP_CACHE_LINE) | GROUP_KEYS(GROUP_PAGE) | GROUP_KEYS(GROUP_DATA))

enum {
    MAX_GROUP_WORDS = 16
};

struct grouping {
    u32 keys;
    bool by_inlined;    /* code goes under the innermost inlined function, not under the real one */
    VEC(char *) fields; /* for a view that groups by payload fields */
};

/* By its name or an alias. */
bool group_key_from(struct span word, enum group_key *key);
const char *group_key_name(enum group_key key);

/* The finest of the keys of code; GROUP_KEY_COUNT if the code plays no part. */
enum group_key grouping_code_key(const struct grouping *grouping);
/* The other keys, which take a word each. A process or a thread brings its name along. */
u32 grouping_plain_keys(const struct grouping *grouping);
unsigned grouping_words(const struct grouping *grouping);

/* The part of a key that describes code. */
struct group_code {
    struct function function; /* by file, it is FUNCTION_UNNAMED */
    struct source_line line;
};

/* One worker's means of making keys. */
struct grouper {
    const struct grouping *grouping;
    enum group_key code_key;
    u32 plain_keys;
    struct resolver resolver;
};

void grouper_init(struct grouper *grouper, const struct grouping *grouping,
                  struct symbols *symbols);
void grouper_free(struct grouper *grouper);

void grouper_key(struct grouper *grouper, struct scan_worker *worker, const struct sample *sample,
                 u64 *key);
/* These two are for other code than a sample's own. */
void grouper_key_with_code(const struct grouper *grouper, struct scan_worker *worker,
                           const struct sample *sample, struct group_code code, u64 *key);
/* `plain` is a key of the same grouping less its keys of code.
 */
void grouper_key_of_code(const struct grouper *grouper, struct group_code code, const u64 *plain,
                         u64 *key);
/* Of the location's frame in hand. It must have the details of the grouper's resolver. */
struct group_code grouper_code(const struct grouper *grouper, const struct location *location);

/* Looks up no more than the grouping needs. */
struct group_code grouper_code_at(struct grouper *grouper, struct place place);

static inline u32 group_event(const u64 *key)
{
    return (u16)key[0];
}

static inline void set_group_event(u64 *key, u32 event)
{
    key[0] = key[0] - group_event(key) + event;
}

struct group_code group_code(const struct grouping *grouping, const u64 *key);

/* The value of one plain key. */
struct group_value {
    bool is_known;
    const char *text; /* NULL for a number */
    u64 number;       /* an id is sign-extended; data is a datum */
};

struct group_value group_value(const struct grouping *grouping, const u64 *key,
                               enum group_key which);
/* By their plain keys. */
int compare_groups(const struct grouping *grouping, const u64 *a, const u64 *b);
