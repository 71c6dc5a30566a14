#include "aggregate/grouping.h"

#include "aggregate/datum.h"

/* Stands in a key word for a value that the sample lacks. No id or aligned address looks like it.
 */
#define ABSENT UINT64_MAX
/* Their words point to texts, which are equal only if the pointers are. */
#define TEXT_KEYS (GROUP_KEYS(GROUP_COMM) | GROUP_KEYS(GROUP_MODE) | GROUP_KEYS(GROUP_LEVEL))

/* In a key's first word, above the event. */
enum {
    MODULE_SHIFT = 16,
    KIND_SHIFT = 40
};

static const char *const key_names[GROUP_KEY_COUNT][3] = {
    {"dso"},
    {"function", "symbol", "sym"},
    {"line", "srcline"},
    {"instruction", "address", "ip"},
    {"time"},
    {"process", "pid"},
    {"thread", "tid"},
    {"comm"},
    {"cpu"},
    {"mode"},
    {"domain"},
    {"cacheline", "cache-line", "dcacheline"},
    {"page"},
    {"data", "variable", "symbol_daddr"},
    {"level", "source"},
};

bool group_key_from(struct span word, enum group_key *key)
{
    for (*key = 0; *key < GROUP_KEY_COUNT; ++*key)
        for (size_t i = 0; i < ARRAY_SIZE(*key_names) && key_names[*key][i]; i++)
            if (span_equals(word, key_names[*key][i]))
                return true;
    return false;
}

const char *group_key_name(enum group_key key)
{
    return key_names[key][0];
}

enum group_key grouping_code_key(const struct grouping *grouping)
{
    u32 keys = grouping->keys & GROUP_KEYS_OF_CODE;
    return keys ? (enum group_key)(31 - __builtin_clz(keys)) : GROUP_KEY_COUNT;
}

u32 grouping_plain_keys(const struct grouping *grouping)
{
    return (grouping->keys & ~GROUP_KEYS_OF_CODE) |
           (grouping->keys & GROUP_KEYS_OF_TASKS ? GROUP_KEYS(GROUP_COMM) : 0);
}

/* After the first word come the function and, for a line, its file and number. */
static unsigned code_words(enum group_key code)
{
    return code == GROUP_LINE ? 3 : code == GROUP_FUNCTION || code == GROUP_INSTRUCTION;
}

unsigned grouping_words(const struct grouping *grouping)
{
    return 1 + code_words(grouping_code_key(grouping)) +
           (unsigned)__builtin_popcount(grouping_plain_keys(grouping));
}

void grouper_init(struct grouper *grouper, const struct grouping *grouping, struct symbols *symbols)
{
    enum group_key code = grouping_code_key(grouping);
    unsigned details =
        (code == GROUP_LINE ? RESOLVE_LINES : 0) | (grouping->by_inlined ? RESOLVE_INLINED : 0);
    *grouper = (struct grouper){grouping, code, grouping_plain_keys(grouping), {symbols, details}};
}

void grouper_free(struct grouper *grouper)
{
    resolver_free(&grouper->resolver);
}

struct group_code grouper_code(const struct grouper *grouper, const struct location *location)
{
    struct place place = location->place;
    if (grouper->code_key == GROUP_DSO) {
        const struct module *module =
            catalog_module(symbols_catalog(grouper->resolver.symbols), place.module);
        return (struct group_code){{module->namesake, FUNCTION_UNNAMED}};
    }
    /* Code that has no line stays apart by its address. */
    if (grouper->code_key == GROUP_INSTRUCTION ||
        (grouper->code_key == GROUP_LINE && !location->line.number))
        return (struct group_code){function_of_place(place)};
    return (struct group_code){
        location->call ? location_function(location) : real_function(location), location->line};
}

static u64 id_if(const struct sample *sample, u32 bit, i32 id)
{
    return sample->has & bit ? (u32)id : ABSENT;
}

static u64 text_word(const char *text)
{
    return text ? (uintptr_t)text : ABSENT;
}

/* A process or thread is one row for life, under the name that it had last. */
static const char *command_of(u32 keys, const struct tasks *tasks, const struct sample *sample)
{
    if (keys & GROUP_KEYS(GROUP_COMM))
        return tasks_name_of(tasks, sample);
    if (keys & GROUP_KEYS(GROUP_THREAD))
        return sample->has & HAS_TID ? tasks_name_at(tasks, sample->tid, UINT64_MAX) : NULL;
    return sample->has & HAS_PID ? tasks_name_at(tasks, sample->pid, UINT64_MAX) : NULL;
}

/* The start of the sample's interval, counted from that of the first. */
static u64 interval_of(const struct time_intervals *intervals, const struct sample *sample)
{
    if (!(sample->has & HAS_TIME) || !intervals->length)
        return ABSENT;
    return interval_number(intervals, sample->time) * intervals->length;
}

static u64 plain_word(const struct grouper *grouper, enum group_key key, struct scan_worker *worker,
                      const struct sample *sample)
{
    switch (key) {
    case GROUP_TIME:
        return interval_of(&worker->recording->intervals, sample);
    case GROUP_PROCESS:
        return id_if(sample, HAS_PID, sample->pid);
    case GROUP_THREAD:
        return id_if(sample, HAS_TID, sample->tid);
    case GROUP_COMM:
        return text_word(command_of(grouper->grouping->keys, &worker->recording->tasks, sample));
    case GROUP_CPU:
        return id_if(sample, HAS_CPU, sample->cpu);
    case GROUP_MODE:
        return text_word(mode_name(sample->mode));
    case GROUP_DOMAIN:
        return id_if(sample, HAS_DOMAIN, sample->domain);
    case GROUP_CACHE_LINE:
        return sample->has & HAS_ADDRESS ? sample->address & -worker->machine->cache_line : ABSENT;
    case GROUP_PAGE:
        return sample->has & HAS_ADDRESS ? sample->address & -worker->machine->page : ABSENT;
    case GROUP_DATA:
        return sample->has & HAS_ADDRESS ? find_datum(grouper->resolver.symbols, worker, sample)
                                         : ABSENT;
    default:
        return text_word(sample->has & HAS_MEMORY ? memory_level_name(sample->memory->level)
                                                  : NULL);
    }
}

/* Returns where the plain words go. */
static u64 *pack_code(enum group_key code_key, u32 event, struct group_code code, u64 *key)
{
    *key++ =
        event | (u64)code.function.module << MODULE_SHIFT | (u64)code.function.kind << KIND_SHIFT;
    if (code_words(code_key))
        *key++ = code.function.offset;
    if (code_key == GROUP_LINE) {
        *key++ = (uintptr_t)code.line.file;
        *key++ = code.line.number;
    }
    return key;
}

struct group_code grouper_code_at(struct grouper *grouper, struct place place)
{
    if (grouper->code_key == GROUP_KEY_COUNT)
        return (struct group_code){0};
    bool needs_symbols = grouper->code_key == GROUP_FUNCTION || grouper->code_key == GROUP_LINE;
    if (needs_symbols && symbols_are_found(grouper->resolver.symbols, place.module))
        return grouper_code(grouper, resolve_cached(&grouper->resolver, place));
    return grouper_code(grouper, &(struct location){place});
}

void grouper_key(struct grouper *grouper, struct scan_worker *worker, const struct sample *sample,
                 u64 *key)
{
    struct group_code code = {0};
    if (grouper->code_key != GROUP_KEY_COUNT)
        code = grouper_code_at(grouper, locate_sample(&worker->locator, sample));
    grouper_key_with_code(grouper, worker, sample, code, key);
}

void grouper_key_with_code(const struct grouper *grouper, struct scan_worker *worker,
                           const struct sample *sample, struct group_code code, u64 *key)
{
    key = pack_code(grouper->code_key, sample->event, code, key);
    for (u32 left = grouper->plain_keys; left; left &= left - 1)
        *key++ = plain_word(grouper, (enum group_key)__builtin_ctz(left), worker, sample);
}

void grouper_key_of_code(const struct grouper *grouper, struct group_code code, const u64 *plain,
                         u64 *key)
{
    key = pack_code(grouper->code_key, group_event(plain), code, key);
    for (u32 left = grouper->plain_keys; left; left &= left - 1)
        *key++ = *++plain;
}

struct group_code group_code(const struct grouping *grouping, const u64 *key)
{
    enum group_key code_key = grouping_code_key(grouping);
    struct group_code code = {{(u32)bits_of(key[0], MODULE_SHIFT, KIND_SHIFT - MODULE_SHIFT),
                               (enum function_kind)(key[0] >> KIND_SHIFT),
                               {code_words(code_key) ? key[1] : 0}}};
    if (code_key == GROUP_LINE)
        code.line = (struct source_line){(const char *)(uintptr_t)key[2], (unsigned)key[3]};
    return code;
}

struct group_value group_value(const struct grouping *grouping, const u64 *key,
                               enum group_key which)
{
    u32 before = grouping_plain_keys(grouping) & (GROUP_KEYS(which) - 1);
    u64 word =
        key[1 + code_words(grouping_code_key(grouping)) + (unsigned)__builtin_popcount(before)];
    if (word == ABSENT)
        return (struct group_value){false};
    if (GROUP_KEYS(which) & TEXT_KEYS)
        return (struct group_value){true, (const char *)(uintptr_t)word};
    bool is_id = which != GROUP_TIME && !(GROUP_KEYS(which) & GROUP_KEYS_OF_DATA);
    return (struct group_value){true, NULL, is_id ? (u64)(i32)word : word};
}

int compare_groups(const struct grouping *grouping, const u64 *a, const u64 *b)
{
    int order = 0;
    for (u32 left = grouping_plain_keys(grouping); left && !order; left &= left - 1) {
        enum group_key which = (enum group_key)__builtin_ctz(left);
        struct group_value first = group_value(grouping, a, which),
                           second = group_value(grouping, b, which);
        order = first.is_known != second.is_known ? COMPARE(second.is_known, first.is_known)
                : first.text && second.text       ? strcmp(first.text, second.text)
                                                  : COMPARE(first.number, second.number);
    }
    return order;
}
