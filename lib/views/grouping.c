#include "views/grouping.h"

#include "views/places.h"

/* Stands in a key word for a value that the sample lacks. No id or aligned address looks like it.
 */
#define ABSENT UINT64_MAX

#define GROUP_KEYS_WITH_COMM \
    (GROUP_KEYS(GROUP_PROCESS) | GROUP_KEYS(GROUP_THREAD) | GROUP_KEYS(GROUP_COMM))

static const struct {
    const char *names[3];
    struct column_spec column; /* for the keys of code, just the title */
} keys_known[GROUP_KEY_COUNT] = {
    {{"dso"}, {.title = "File"}},
    {{"function", "symbol", "sym"}, {.title = "Function"}},
    {{"line", "srcline"}, {.title = "Function"}},
    {{"instruction", "address", "ip"}, {.title = "Instruction"}},
    {{"process", "pid"}, {"pid", "PID", COLUMN_ID, COLUMN_KEY}},
    {{"thread", "tid"}, {"tid", "TID", COLUMN_ID, COLUMN_KEY}},
    {{"comm"}, {"comm", "Command", COLUMN_TEXT, COLUMN_KEY}},
    {{"cpu"}, {"cpu", "CPU", COLUMN_ID, COLUMN_KEY}},
    {{"mode"}, {"mode", "Mode", COLUMN_TEXT, COLUMN_KEY}},
    {{"domain"}, {"domain", "Domain", COLUMN_ID, COLUMN_KEY}},
    {{"cacheline", "cache-line", "dcacheline"},
     {"cache_line", "Cache line", COLUMN_HEX, COLUMN_KEY}},
    {{"page"}, {"page", "Page", COLUMN_HEX, COLUMN_KEY}},
    {{"level", "source"}, {"level", "Source", COLUMN_TEXT, COLUMN_KEY}},
};

bool group_key_from(struct span word, enum group_key *key)
{
    for (*key = 0; *key < GROUP_KEY_COUNT; ++*key)
        for (size_t i = 0; i < 3 && keys_known[*key].names[i]; i++)
            if (span_equals(word, keys_known[*key].names[i]))
                return true;
    return false;
}

const char *group_key_name(enum group_key key)
{
    return keys_known[key].names[0];
}

/* GROUP_KEY_COUNT if the code plays no part. */
static enum group_key code_key(u32 keys)
{
    keys &= GROUP_KEYS_OF_CODE;
    return keys ? (enum group_key)(31 - __builtin_clz(keys)) : GROUP_KEY_COUNT;
}

/* Those that take one word and one column. A process or a thread brings its name along. */
static u32 simple_keys(u32 keys)
{
    return (keys & ~GROUP_KEYS_OF_CODE) |
           (keys & GROUP_KEYS_WITH_COMM ? GROUP_KEYS(GROUP_COMM) : 0);
}

/* The module shares the first word; then come the offset and, for a line, its file and number. */
static unsigned code_words(u32 keys)
{
    enum group_key code = code_key(keys);
    return code == GROUP_LINE ? 3 : code == GROUP_FUNCTION || code == GROUP_INSTRUCTION;
}

unsigned grouping_words(const struct grouping *grouping)
{
    return 1 + code_words(grouping->keys) +
           (unsigned)__builtin_popcount(simple_keys(grouping->keys));
}

void grouper_init(struct grouper *grouper, const struct grouping *grouping,
                  const struct catalog *catalog, struct symbols *symbols)
{
    *grouper = (struct grouper){grouping->keys, catalog, symbols};
    hashmap_init(&grouper->folded, 2, code_words(grouping->keys));
}

void grouper_free(struct grouper *grouper)
{
    hashmap_free(&grouper->folded);
}

/* Code that has no line stays apart by its address. */
static const u64 *fold(struct grouper *grouper, struct place place, bool to_line)
{
    const u64 key[2] = {place.module, place.offset};
    struct hashmap *folded = &grouper->folded;
    size_t known = folded->count;
    hashmap_reserve(folded, 1);
    u64 *words = hashmap_put_at(folded, hashmap_home(folded, key, 2, folded->slot_words), key, 2,
                                folded->slot_words);
    if (folded->count == known)
        return words;
    struct source_line line;
    if (to_line && !symbols_line(grouper->symbols, place, &line)) {
        words[0] = place.offset;
        return words;
    }
    const struct symbol *symbol = symbols_function(grouper->symbols, place);
    words[0] = symbol ? symbol->start : place.offset;
    if (to_line) {
        words[1] = (uintptr_t)line.file;
        words[2] = line.number;
    }
    return words;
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

static u64 simple_word(u32 keys, enum group_key key, const struct scan_worker *worker,
                       const struct sample *sample)
{
    switch (key) {
    case GROUP_PROCESS:
        return id_if(sample, HAS_PID, sample->pid);
    case GROUP_THREAD:
        return id_if(sample, HAS_TID, sample->tid);
    case GROUP_COMM:
        return text_word(command_of(keys, &worker->recording->tasks, sample));
    case GROUP_CPU:
        return id_if(sample, HAS_CPU, sample->cpu);
    case GROUP_MODE:
        return text_word(mode_name(sample->mode));
    case GROUP_DOMAIN:
        return id_if(sample, HAS_DOMAIN, sample->domain);
    case GROUP_CACHE_LINE:
        return sample->has & HAS_ADDRESS ? sample->address & ~UINT64_C(63) : ABSENT;
    case GROUP_PAGE:
        return sample->has & HAS_ADDRESS ? sample->address & ~UINT64_C(4095) : ABSENT;
    default:
        return text_word(sample->has & HAS_MEMORY ? memory_level_name(sample->memory->level)
                                                  : NULL);
    }
}

void grouper_key(struct grouper *grouper, const struct scan_worker *worker,
                 const struct sample *sample, struct place place, u64 *key)
{
    enum group_key code = code_key(grouper->keys);
    u64 module = code == GROUP_KEY_COUNT ? 0
                 : code == GROUP_DSO     ? catalog_module(grouper->catalog, place.module)->namesake
                                         : place.module;
    *key++ = sample->event | module << 16;
    if (code == GROUP_INSTRUCTION) {
        *key++ = place.offset;
    } else if (code == GROUP_FUNCTION) {
        bool named = symbols_has_functions(grouper->symbols, place.module);
        *key++ = named ? *fold(grouper, place, false) : place.offset;
    } else if (code == GROUP_LINE) {
        memcpy(key, fold(grouper, place, true), 3 * sizeof *key);
        key += 3;
    }
    for (u32 left = simple_keys(grouper->keys); left; left &= left - 1)
        *key++ = simple_word(grouper->keys, (enum group_key)__builtin_ctz(left), worker, sample);
}

const char *grouping_remark(const struct grouping *grouping, u32 has)
{
    static const struct {
        u32 keys, needs;
        const char *remark;
    } needs[] = {
        {GROUP_KEYS(GROUP_CPU), HAS_CPU,
         "The samples do not say on which CPU they were taken; see perf record --sample-cpu."},
        {GROUP_KEYS_WITH_COMM, HAS_PID | HAS_TID,
         "The samples do not say which thread they belong to."},
        {GROUP_KEYS(GROUP_DOMAIN), HAS_DOMAIN, "The samples have no Xen domain."},
        {GROUP_KEYS_OF_DATA, HAS_ADDRESS, "The samples have no data address; see perf record -d."},
    };
    for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
        if ((grouping->keys & needs[i].keys) && !(has & needs[i].needs))
            return needs[i].remark;
    return NULL;
}

size_t add_group_columns(struct table *table, const struct grouping *grouping)
{
    size_t first = table->columns.count;
    for (u32 left = simple_keys(grouping->keys); left; left &= left - 1)
        table_add_column(table, keys_known[__builtin_ctz(left)].column);
    enum group_key code = code_key(grouping->keys);
    if (code == GROUP_KEY_COUNT)
        return first;
    size_t place = add_place_columns(table, "", keys_known[code].column.title,
                                     code >= GROUP_LINE ? SHOW_FILE | SHOW_LINE : SHOW_FILE);
    if (code == GROUP_LINE)
        table->columns.items[place + PLACE_LINE].spec.flags = COLUMN_KEY;
    return first;
}

size_t add_group_row(struct table *table, size_t first, const struct grouping *grouping,
                     const struct catalog *catalog, const u64 *key)
{
    size_t row = table_add_row(table, (u16)key[0]), column = first;
    const u64 *word = key + 1 + code_words(grouping->keys);
    for (u32 left = simple_keys(grouping->keys); left; left &= left - 1, word++, column++) {
        enum column_type type = table->columns.items[column].spec.type;
        if (*word != ABSENT && type == COLUMN_TEXT)
            table_set_text(table, row, column, (const char *)(uintptr_t)*word);
        else if (*word != ABSENT)
            table_set(table, row, column, type == COLUMN_ID ? (u64)(i32)*word : *word);
    }
    enum group_key code = code_key(grouping->keys);
    if (code == GROUP_KEY_COUNT)
        return row;
    struct place place = {(u32)(key[0] >> 16), code == GROUP_DSO ? 0 : key[1]};
    bool has_line = code == GROUP_LINE && key[2];
    enum place_style style = code == GROUP_FUNCTION || has_line ? PLACE_OF_FUNCTION
                             : code == GROUP_DSO                ? PLACE_OF_DSO
                                                                : PLACE_OF_INSTRUCTION;
    set_place(table, row, column, catalog, place, style);
    if (has_line)
        set_line(table, row, column + PLACE_LINE,
                 (struct source_line){(const char *)(uintptr_t)key[2], (unsigned)key[3]});
    return row;
}
