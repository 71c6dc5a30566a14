#include "diff/keys.h"

#include <ctype.h>

#include "base/escape.h"

/* In the result, these follow a place's parts. */
enum {
    LABEL_COLUMN = PLACE_PARTS,
    FILE_COLUMN
};

bool names_a_dso(const char *name, size_t *prefix)
{
    *prefix = strlen(name) - MIN(strlen(name), strlen("dso"));
    return !strcmp(name + *prefix, "dso") && (!*prefix || name[*prefix - 1] == '_');
}

char *place_part_name(const char *dso, size_t prefix, enum place_part part)
{
    static const char *const names[PLACE_PARTS] = {"dso", "symbol", "symbol_offset", "offset"};
    return xasprintf("%.*s%s", (int)prefix, dso, names[part]);
}

const char *keep_printable(struct comparer *comparer, const char *text)
{
    if (!text)
        return NULL;
    u64 *copy = hashmap_put(&comparer->texts, (u64[]){(uintptr_t)text});
    if (!*copy) {
        AUTO_BUFFER printable = {0};
        put_printable(&printable, span_of(text));
        *copy = (uintptr_t)table_keep(comparer->result, span_of(buffer_text(&printable)));
    }
    return (const char *)(uintptr_t)*copy;
}

const char *compared_text(struct comparer *comparer, enum side side, size_t row, size_t column)
{
    return keep_printable(comparer, table_get_text(comparer->tables[side], row, column));
}

static bool is_key(const struct table *table, size_t column)
{
    return column != NO_COLUMN &&
           (table->columns.items[column].spec.flags & (COLUMN_KEY | COLUMN_NO_DATA)) == COLUMN_KEY;
}

/* Returns how many there are. */
static size_t put_keys(struct buffer *out, const struct table *table)
{
    size_t count = 0;
    for (size_t column = 0; column < table->columns.count; column++)
        if (is_key(table, column))
            put_format(out, "%s%s", count++ ? ", " : "", table->columns.items[column].spec.name);
    return count;
}

static bool check_keys(const struct table *old, const struct table *new, struct error *error)
{
    AUTO_BUFFER before = {0}, after = {0};
    size_t count = put_keys(&before, old);
    bool same = put_keys(&after, new) == count;
    for (size_t column = 0; same && column < new->columns.count; column++)
        same = !is_key(new, column) ||
               is_key(old, table_find_column(old, new->columns.items[column].spec.name));
    if (!same)
        return fail_usage(error,
                          "the old rows are keyed by (%s) and the new by (%s); give the --by with "
                          "which the report was saved",
                          buffer_text(&before), buffer_text(&after));
    return count <= MAX_COMPARED_KEYS ||
           fail_usage(error, "rows can be compared by at most %d keys", MAX_COMPARED_KEYS);
}

/* A tracepoint may have a field called dso, which is no place. */
static bool find_place(const struct comparer *comparer, struct compared_key *key)
{
    if (!names_a_dso(key->name, &key->prefix))
        return false;
    for (enum place_part part = 0; part < PLACE_PARTS; part++) {
        AUTO_FREE char *name = place_part_name(key->name, key->prefix, part);
        for (enum side side = OLD; side < SIDES; side++) {
            const struct table *table = comparer->tables[side];
            size_t column = key->columns[side][part] = table_find_column(table, name);
            if (column == NO_COLUMN ||
                table->columns.items[column].spec.type != place_part_type(part))
                return false;
        }
    }
    return true;
}

/* An offset is part of its place, and the ids of tasks change from run to run. In a tree, a row's
 * parent implies its depth, and a function stays itself when a rebuild inlines it. */
static bool is_implied(const struct comparer *comparer, size_t column)
{
    const struct table *table = comparer->tables[NEW];
    vec_each (key, &comparer->keys)
        if (key->is_place && key->columns[NEW][PART_OFFSET] == column)
            return true;
    const char *name = table->columns.items[column].spec.name;
    if (comparer->is_tree && (column == table->depth || !strcmp(name, "inlined")))
        return true;
    return (!strcmp(name, "pid") || !strcmp(name, "tid")) &&
           is_key(table, table_find_column(table, "comm"));
}

bool find_keys(struct comparer *comparer, struct error *error)
{
    const struct table *old = comparer->tables[OLD], *new = comparer->tables[NEW];
    if (!check_keys(old, new, error))
        return false;
    for (size_t column = 0; column < new->columns.count; column++) {
        if (!is_key(new, column) || is_implied(comparer, column))
            continue;
        struct compared_key key = {new->columns.items[column].spec.name};
        key.columns[OLD][0] = table_find_column(old, key.name);
        key.columns[NEW][0] = column;
        key.is_place = find_place(comparer, &key);
        vec_push(&comparer->keys, key);
    }
    return true;
}

unsigned key_words(const struct comparer *comparer)
{
    unsigned words = 1;
    vec_each (key, &comparer->keys)
        words += key->is_place ? PLACE_WORDS : 1;
    return words;
}

/* As text whatever its type, because JSON does not tell an address from a string. */
static u64 plain_word(struct comparer *comparer, enum side side, size_t row, size_t column)
{
    const struct table *table = comparer->tables[side];
    enum column_type type = table->columns.items[column].spec.type;
    if (type == COLUMN_TEXT || !table_has(table, row, column))
        return (uintptr_t)compared_text(comparer, side, row, column);
    if (type != COLUMN_HEX)
        return number_word(comparer, (i64)table_get(table, row, column));
    AUTO_BUFFER text = {0};
    put_address(&text, table_get(table, row, column));
    return (uintptr_t)table_keep(comparer->result, buffer_span(&text));
}

u64 number_word(struct comparer *comparer, i64 number)
{
    AUTO_BUFFER text = {0};
    put_signed(&text, number);
    return (uintptr_t)table_keep(comparer->result, buffer_span(&text));
}

struct folded_code fold_code(struct comparer *comparer, enum side side, size_t row,
                             const struct compared_key *key)
{
    struct folded_code code = {file_of(comparer, side, row, key)};
    if (code.file && file_is_lopsided(code.file))
        return code;
    code.symbol = table_get_text(comparer->tables[side], row, key->columns[side][PART_SYMBOL]);
    code.keeps_offset = code.file && (!code.symbol || comparer->options->keeps_offsets);
    return code;
}

void put_place_words(struct comparer *comparer, const struct folded_code *code, u64 offset,
                     u64 *words)
{
    words[FILE_WORD] = code->file ? (u64)(code->file - comparer->files.items) + 1 : 0;
    words[SYMBOL_WORD] = (uintptr_t)keep_printable(comparer, code->symbol);
    words[OFFSET_WORD] = code->keeps_offset ? offset + 1 : 0;
}

static bool fold_place(struct comparer *comparer, enum side side, size_t row,
                       const struct compared_key *key, u64 *words)
{
    const struct table *table = comparer->tables[side];
    struct folded_code code = fold_code(comparer, side, row, key);
    size_t offset = key->columns[side][code.symbol ? PART_SYMBOL_OFFSET : PART_OFFSET];
    bool has_offset = table_has(table, row, offset);
    bool is_coarse = code.file && !code.keeps_offset && (has_offset || !code.symbol);
    code.keeps_offset &= has_offset;
    put_place_words(comparer, &code, table_get(table, row, offset), words);
    return is_coarse;
}

bool make_key(struct comparer *comparer, enum side side, size_t row, u64 *words)
{
    bool is_coarse = false;
    words++;
    vec_each (key, &comparer->keys) {
        if (key->is_place)
            is_coarse |= fold_place(comparer, side, row, key, words);
        else
            *words = plain_word(comparer, side, row, key->columns[side][0]);
        words += key->is_place ? PLACE_WORDS : 1;
    }
    return is_coarse;
}

/* Ids and times stay numbers. A saved report does not tell the two apart. */
static enum column_type result_type(const struct comparer *comparer, const struct compared_key *key)
{
    enum column_type type = COLUMN_TEXT;
    for (enum side side = OLD; side < SIDES; side++) {
        const struct column *column = &comparer->tables[side]->columns.items[key->columns[side][0]];
        if (!column->cells)
            continue;
        if (column->spec.type != COLUMN_ID && column->spec.type != COLUMN_TIME)
            return COLUMN_TEXT;
        type = type == COLUMN_TIME ? type : column->spec.type;
    }
    return type;
}

static char *title_from(const char *name, size_t size)
{
    char *title = xspandup((struct span){(const u8 *)name, size});
    title[0] = (char)toupper((u8)title[0]);
    for (char *gap = title; (gap = strchr(gap, '_'));)
        *gap = ' ';
    return title;
}

static void add_place(struct table *result, const struct compared_key *key, bool is_shown)
{
    for (enum place_part part = 0; part < PLACE_PARTS; part++) {
        AUTO_FREE char *name = place_part_name(key->name, key->prefix, part);
        table_add_column(result,
                         (struct column_spec){name, NULL, place_part_type(part), COLUMN_KEY});
    }
    AUTO_FREE char *title = key->prefix ? title_from(key->name, key->prefix - 1) : xstrdup("Code");
    table_add_column(result, (struct column_spec){"label", is_shown ? title : NULL, COLUMN_TEXT,
                                                  COLUMN_NO_DATA | COLUMN_BRANCHES});
    table_add_column(result, (struct column_spec){"file", key->prefix ? NULL : "File", COLUMN_TEXT,
                                                  COLUMN_NO_DATA | COLUMN_OPTIONAL});
}

static const struct column_spec *look_of(const struct comparer *comparer, const char *name)
{
    const struct table *look = comparer->options->look;
    size_t column = table_find_column(look, name);
    return column == NO_COLUMN ? NULL : &look->columns.items[column].spec;
}

void add_key_columns(struct comparer *comparer)
{
    struct table *result = comparer->result;
    bool has_path = false;
    vec_each (key, &comparer->keys) {
        key->result = result->columns.count;
        if (key->is_place) {
            add_place(result, key, !has_path);
            continue;
        }
        /* A list of places, such as a path, already shows its two ends. */
        const struct column_spec *look = look_of(comparer, key->name);
        bool is_path = look && (look->flags & COLUMN_WRAPS);
        has_path |= is_path;
        /* A view shows a line or a stack by another column, which a comparison does not have. */
        bool is_shown = !look || look->title || look->type == COLUMN_TEXT;
        AUTO_FREE char *title = title_from(key->name, strlen(key->name));
        table_add_column(result, (struct column_spec){key->name, is_shown ? title : NULL,
                                                      result_type(comparer, key),
                                                      COLUMN_KEY | (is_path ? COLUMN_WRAPS : 0)});
    }
}

static void set_place_cells(struct comparer *comparer, size_t row, size_t first, const u64 *words,
                            struct buffer *label)
{
    struct table *result = comparer->result;
    const struct compared_file *file = &comparer->files.items[words[FILE_WORD] - 1];
    const char *symbol = (const char *)(uintptr_t)words[SYMBOL_WORD];
    size_t start = label->size;
    put_text(label, symbol ? symbol : file->name);
    table_set(result, row, first + PART_DSO, (uintptr_t)file->path);
    if (symbol) {
        table_set(result, row, first + PART_SYMBOL, words[SYMBOL_WORD]);
        table_set(result, row, first + FILE_COLUMN, (uintptr_t)file->name);
    }
    if (words[OFFSET_WORD]) {
        table_set(result, row, first + (symbol ? PART_SYMBOL_OFFSET : PART_OFFSET),
                  words[OFFSET_WORD] - 1);
        put_char(label, '+');
        put_address(label, words[OFFSET_WORD] - 1);
    }
    table_set_text(result, row, first + LABEL_COLUMN, buffer_text(label) + start);
}

void set_key_cells(struct comparer *comparer, size_t row, const u64 *words, struct buffer *label)
{
    struct table *result = comparer->result;
    words++;
    vec_each (key, &comparer->keys) {
        const struct column_spec *spec = &result->columns.items[key->result].spec;
        const char *text = (const char *)(uintptr_t)*words;
        if (*words && label->size && (key->is_place || spec->title))
            put_text(label, ", ");
        if (*words && key->is_place) {
            set_place_cells(comparer, row, key->result, words, label);
        } else if (key->is_place && words[SYMBOL_WORD]) {
            /* The root of the stacks that were cut short is in no file. */
            table_set(result, row, key->result + PART_SYMBOL, words[SYMBOL_WORD]);
            table_set(result, row, key->result + LABEL_COLUMN, words[SYMBOL_WORD]);
            put_text(label, (const char *)(uintptr_t)words[SYMBOL_WORD]);
        } else if (*words) {
            table_set(result, row, key->result,
                      spec->type != COLUMN_TEXT ? (u64)strtoll(text, NULL, 10) : *words);
            put_text(label, spec->title ? text : "");
        }
        words += key->is_place ? PLACE_WORDS : 1;
    }
}
