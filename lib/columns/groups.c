#include "columns/groups.h"

#include "columns/accesses.h"

/* For the keys of code, just the title. */
static const struct column_spec key_columns[GROUP_KEY_COUNT] = {
    {.title = "File"},
    {.title = "Function"},
    {.title = "Function"},
    {.title = "Instruction"},
    {"time", "Time", COLUMN_TIME, COLUMN_KEY},
    {"pid", "PID", COLUMN_ID, COLUMN_KEY},
    {"tid", "TID", COLUMN_ID, COLUMN_KEY},
    {"comm", "Command", COLUMN_TEXT, COLUMN_KEY},
    {"cpu", "CPU", COLUMN_ID, COLUMN_KEY},
    {"mode", "Mode", COLUMN_TEXT, COLUMN_KEY},
    {"domain", "Domain", COLUMN_ID, COLUMN_KEY},
    {"cache_line", "Cache line", COLUMN_HEX, COLUMN_KEY},
    {"page", "Page", COLUMN_HEX, COLUMN_KEY},
    {"data", "Data", COLUMN_TEXT, COLUMN_KEY},
    {"level", "Source", COLUMN_TEXT, COLUMN_KEY},
};

/* Many files have a `lock` or a `buffer`. It is no key, so that diff can compare renamed builds. */
static const struct column_spec data_file_column = {"data_file", "Defined in", COLUMN_TEXT,
                                                    COLUMN_OPTIONAL};

static bool has_inlined_column(const struct grouping *grouping)
{
    enum group_key code = grouping_code_key(grouping);
    return grouping->by_inlined && (code == GROUP_FUNCTION || code == GROUP_LINE);
}

size_t add_group_columns(struct table *table, const struct grouping *grouping)
{
    size_t first = table->columns.count;
    for (u32 left = grouping_plain_keys(grouping); left; left &= left - 1) {
        table_add_column(table, key_columns[__builtin_ctz(left)]);
        if (__builtin_ctz(left) == GROUP_DATA)
            table_add_column(table, data_file_column);
    }
    enum group_key code = grouping_code_key(grouping);
    if (code == GROUP_KEY_COUNT)
        return first;
    if (has_inlined_column(grouping))
        table_add_column(
            table, (struct column_spec){"inlined", NULL, COLUMN_FLAG, COLUMN_KEY | COLUMN_ADDED});
    size_t place = add_place_columns(table, "", key_columns[code].title,
                                     code >= GROUP_LINE ? SHOW_FILE | SHOW_LINE : SHOW_FILE);
    if (code == GROUP_LINE) {
        table->columns.items[place + PLACE_LINE].spec.flags = COLUMN_KEY;
        table->columns.items[place + PLACE_LINE_LABEL].spec.flags = COLUMN_NO_DATA;
    }
    return first;
}

size_t group_place_column(const struct grouping *grouping, size_t first)
{
    return first + (size_t)__builtin_popcount(grouping_plain_keys(grouping)) +
           !!(grouping->keys & GROUP_KEYS(GROUP_DATA)) + has_inlined_column(grouping);
}

size_t add_group_row(struct table *table, size_t first, const struct grouping *grouping,
                     struct symbols *symbols, const u64 *key)
{
    size_t row = table_add_row(table, group_event(key)), column = first;
    for (u32 left = grouping_plain_keys(grouping); left; left &= left - 1, column++) {
        struct group_value value = group_value(grouping, key, (enum group_key)__builtin_ctz(left));
        if (value.text)
            table_set_text(table, row, column, value.text);
        else if (value.is_known && __builtin_ctz(left) == GROUP_DATA)
            set_datum(table, row, column, symbols, value.number);
        else if (value.is_known)
            table_set(table, row, column, value.number);
        column += __builtin_ctz(left) == GROUP_DATA;
    }
    enum group_key code_key = grouping_code_key(grouping);
    if (code_key == GROUP_KEY_COUNT)
        return row;

    struct group_code code = group_code(grouping, key);
    if (has_inlined_column(grouping))
        table_set(table, row, column++, code.function.kind == FUNCTION_INLINED);
    if (code_key == GROUP_DSO)
        set_file(table, row, column, symbols, code.function.module);
    else if (code_key == GROUP_FUNCTION || code.line.number)
        set_function(table, row, column, symbols, code.function);
    else
        set_instruction(table, row, column, symbols, function_place(code.function));
    set_lines(table, row, column, code.line, (struct source_line){0});
    return row;
}

void remark_on_grouping(struct table *table, const struct grouping *grouping, u32 has)
{
    static const struct {
        u32 keys, needs;
        const char *text;
    } needs[] = {
        {GROUP_KEYS(GROUP_CPU), HAS_CPU,
         "The samples do not say on which CPU they were taken; see perf record --sample-cpu."},
        {GROUP_KEYS_OF_TASKS, HAS_PID | HAS_TID,
         "The samples do not say which thread they belong to."},
        {GROUP_KEYS(GROUP_TIME), HAS_TIME, "The samples have no times; see perf record -T."},
        {GROUP_KEYS(GROUP_DOMAIN), HAS_DOMAIN, "The samples have no Xen domain."},
        {GROUP_KEYS_OF_DATA, HAS_ADDRESS, "The samples have no data address; see perf record -d."},
    };
    for (size_t i = 0; i < ARRAY_SIZE(needs) && !table->notes.list.count; i++)
        if ((grouping->keys & needs[i].keys) && !(has & needs[i].needs))
            remark(&table->notes, "%s", needs[i].text);
}
