/*
 * How often each tracepoint fired, by any of its fields. A key is the grouping's words and then,
 * for each field, its type and either its number or its pooled text.
 */
#include "base/map.h"
#include "columns/groups.h"
#include "table/leaders.h"
#include "views/view.h"

/* Names a field whose own name means something else in --by, such as pid. */
#define FIELD_PREFIX "field."

enum {
    SHARE_COLUMN,
    SAMPLES_COLUMN,
    PERIOD_COLUMN,
    GROUP_COLUMNS
};

static const struct column_spec columns[GROUP_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},
    {"samples", "Samples", COLUMN_COUNT},
    {"period", NULL, COLUMN_COUNT},
};

/* These are bits, so that the kinds in a column can be gathered. */
enum value_kind {
    VALUE_ABSENT = 0,
    VALUE_INTEGER = 1 << 0,
    VALUE_LARGE = 1 << 1, /* unsigned, and beyond the signed range */
    VALUE_HEX = 1 << 2,
    VALUE_TEXT = 1 << 3,
};

struct wanted_field {
    const char *name;
    unsigned kinds; /* seen so far */
};

struct state {
    const struct view_run *run;
    struct groups groups;
    size_t group_words;
    VEC(struct wanted_field) wanted;
    u64 *key;
    struct pool texts;
    MAP(const char *,
        bool) names; /* of all fields, pooled; kept up only while a wanted one is unseen */
    u64 passed_over; /* samples with none of the wanted fields */
    size_t first_field_column;

    /* The sample in hand. */
    struct field_sink sink;
    bool collects_names, has_wanted;
    unsigned depth;
    const char *list_name; /* of a wanted list that is being read */
    struct buffer text;
};

static u64 *value_words(const struct state *state, u64 *key, size_t field)
{
    return key + state->group_words + 2 * field;
}

static bool is_wanted(const struct state *state, const char *name)
{
    vec_each (field, &state->wanted)
        if (!strcmp(field->name, name))
            return true;
    return false;
}

static void set_value(struct state *state, const char *name, enum value_kind kind, u64 value)
{
    for (size_t i = 0; i < state->wanted.count; i++) {
        if (!strcmp(state->wanted.items[i].name, name)) {
            state->wanted.items[i].kinds |= kind;
            state->has_wanted = true;
            value_words(state, state->key, i)[0] = kind;
            value_words(state, state->key, i)[1] = value;
        }
    }
}

static enum value_kind number_kind(const struct field *field)
{
    if (field->type == FIELD_HEX)
        return VALUE_HEX;
    return field->type == FIELD_NUMBER && field->number > INT64_MAX ? VALUE_LARGE : VALUE_INTEGER;
}

static void put_number(struct buffer *out, enum value_kind kind, u64 value)
{
    if (kind == VALUE_HEX)
        put_address(out, value);
    else if (kind == VALUE_LARGE)
        put_decimal(out, value);
    else
        put_signed(out, (i64)value);
}

static void set_text(struct state *state, const char *name, struct span text)
{
    set_value(state, name, VALUE_TEXT, (uintptr_t)pool_intern(&state->texts, text));
}

static void take_wanted(struct state *state, const struct field *field)
{
    state->text.size = 0;
    if (field->type == FIELD_LIST) {
        state->list_name = field->name;
    } else if (field->type == FIELD_TEXT) {
        set_text(state, field->name, field->bytes);
    } else if (field->type == FIELD_BYTES) {
        put_hex_bytes(&state->text, field->bytes);
        set_text(state, field->name, span_of(buffer_text(&state->text)));
    } else if (field->type != FIELD_OBJECT) {
        set_value(state, field->name, number_kind(field), field->number);
    }
}

/* A list is one value: its numbers, with commas. */
static void take_member(struct state *state, const struct field *field)
{
    if (field->type == FIELD_END) {
        set_text(state, state->list_name, span_of(buffer_text(&state->text)));
        state->list_name = NULL;
        return;
    }
    if (state->text.size)
        put_char(&state->text, ',');
    put_number(&state->text, number_kind(field), field->number);
}

static void remember_name(struct state *state, const char *name)
{
    map_put(&state->names, pool_intern(&state->texts, span_of(name)));
}

static void take_field(struct field_sink *sink, const struct field *field)
{
    struct state *state = CONTAINER_OF(sink, struct state, sink);
    if (state->list_name) {
        take_member(state, field);
    } else if (!state->depth && field->name) {
        if (state->collects_names)
            remember_name(state, field->name);
        if (is_wanted(state, field->name))
            take_wanted(state, field);
    }
    state->depth += field->type == FIELD_LIST || field->type == FIELD_OBJECT;
    state->depth -= field->type == FIELD_END;
}

static void *create(void *context)
{
    const struct view_run *run = context;
    struct state *state = NEW(struct state);
    state->run = run;
    vec_each (word, &run->grouping.fields) {
        bool prefixed = span_starts_with(span_of(*word), FIELD_PREFIX);
        vec_push(&state->wanted,
                 (struct wanted_field){*word + (prefixed ? strlen(FIELD_PREFIX) : 0)});
    }
    state->group_words = grouping_words(&run->grouping);
    size_t key_words = state->group_words + 2 * state->wanted.count;
    groups_init(&state->groups, &run->group_setup, 2 * (unsigned)state->wanted.count,
                sizeof(struct amount));
    state->key = xcalloc(key_words, sizeof *state->key);
    state->sink.put = take_field;

    return state;
}

/* Into the key. False if the sample has none of the wanted fields. */
static bool read_fields(struct state *state, const struct sample *sample)
{
    memset(value_words(state, state->key, 0), 0, 2 * state->wanted.count * sizeof(u64));
    state->collects_names = state->has_wanted = false;
    vec_each (field, &state->wanted)
        state->collects_names |= !field->kinds;
    if (sample->has & HAS_PAYLOAD)
        sample->payload.describe(sample->payload.data, &state->sink);
    return state->has_wanted;
}

static void add(void *context, struct scan_worker *worker, const struct sample *sample)
{
    struct state *state = context;
    if (state->wanted.count && !read_fields(state, sample)) {
        state->passed_over++;
        return;
    }
    grouper_key(&state->groups.grouper, worker, sample, state->key);
    amount_add(groups_put(&state->groups, state->key), amount_of(sample));
}

static const char *text_in(u64 word)
{
    return (const char *)(uintptr_t)word;
}

/* Each worker has its own pool, so equal texts have different addresses until they meet here. */
static void merge(void *into, void *from)
{
    struct state *state = into, *other = from;
    size_t key_words = state->groups.table.key_words;
    groups_each (slot, &other->groups) {
        memcpy(state->key, slot, key_words * sizeof *slot);
        for (size_t i = 0; i < state->wanted.count; i++) {
            u64 *value = value_words(state, state->key, i);
            state->wanted.items[i].kinds |= (unsigned)value[0];
            if (value[0] == VALUE_TEXT)
                value[1] = (uintptr_t)pool_intern(&state->texts, span_of(text_in(value[1])));
        }
        amount_add(groups_put(&state->groups, state->key),
                   *(struct amount *)groups_value(&other->groups, slot));
    }
    map_each (name, &other->names)
        remember_name(state, name->key);
    state->passed_over += other->passed_over;
}

static void add_row(const struct state *state, struct table *table, const u64 *key,
                    const struct amount *amount)
{
    size_t row =
        add_group_row(table, GROUP_COLUMNS, &state->run->grouping, state->run->symbols, key);
    table_set(table, row, SAMPLES_COLUMN, amount->samples);
    table_set(table, row, PERIOD_COLUMN, amount->weight);
    const u64 *value = key + state->group_words;
    for (size_t column = state->first_field_column; column < table->columns.count;
         column++, value += 2) {
        if (value[0] == VALUE_ABSENT)
            continue;
        if (table->columns.items[column].spec.type != COLUMN_TEXT) {
            table_set(table, row, column, value[1]);
        } else if (value[0] == VALUE_TEXT) {
            table_set_text(table, row, column, text_in(value[1]));
        } else {
            AUTO_BUFFER number = {0};
            put_number(&number, (enum value_kind)value[0], value[1]);
            table_set_text(table, row, column, buffer_text(&number));
        }
    }
}

/* Tracepoints may disagree on a field's type; text can hold them all. */
static enum column_type column_type_for(unsigned kinds)
{
    return kinds == VALUE_INTEGER ? COLUMN_ID : kinds == VALUE_HEX ? COLUMN_HEX : COLUMN_TEXT;
}

static void add_field_columns(struct state *state, struct table *table)
{
    state->first_field_column = table->columns.count;
    for (size_t i = 0; i < state->wanted.count; i++) {
        const char *word = state->run->grouping.fields.items[i];
        bool taken = table_find_column(table, word) != NO_COLUMN || !strcmp(word, "event");
        AUTO_FREE char *name = xasprintf("%s%s", taken ? FIELD_PREFIX : "", word);
        table_add_column(table, (struct column_spec){name, name,
                                                     column_type_for(state->wanted.items[i].kinds),
                                                     COLUMN_KEY});
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void put_field_names(struct buffer *out, const struct state *state)
{
    VEC(const char *) names = {0};
    map_each (name, &state->names)
        vec_push(&names, name->key);
    vec_sort(&names, compare_names);
    put_text(out, names.count ? "The fields are: " : "They have no fields");
    vec_each (name, &names) {
        enum group_key key;
        put_format(out, "%s%s%s", name > names.items ? ", " : "",
                   group_key_from(span_of(*name), &key) ? FIELD_PREFIX : "", *name);
    }
    vec_free(&names);
}

static bool check_samples(struct view_run *run, struct error *error)
{
    const struct state *state = consumer_result(&run->consumer);
    AUTO_BUFFER message = {0};
    vec_each (field, &state->wanted)
        if (!field->kinds && (state->groups.table.count || state->passed_over))
            put_format(&message, "No tracepoint here has a field '%s'%s. ", field->name,
                       strcmp(field->name, "time") ? "" : "; for rows by time, add --interval");
    if (!message.size)
        return true;
    put_field_names(&message, state);
    return fail_usage(error, "%s", buffer_text(&message));
}

static bool finish(struct view_run *run, struct table *table)
{
    struct state *state = consumer_result(&run->consumer);
    table_add_columns(table, columns, GROUP_COLUMNS);
    add_group_columns(table, &run->grouping);
    add_field_columns(state, table);
    table->weight = PERIOD_COLUMN;
    table->observations = SAMPLES_COLUMN;
    table->share = SHARE_COLUMN;
    AUTO_LEADERS leaders = leaders_start(table, run->shown);
    groups_each (key, &state->groups) {
        const struct amount *amount = groups_value(&state->groups, key);
        if (leaders_admit(&leaders, group_event(key), amount->weight, amount->samples))
            add_row(state, table, key, amount);
    }
    remark_count(&table->notes, "Samples left out that have none of the fields asked for",
                 state->passed_over, ".");
    return true;
}

static void destroy(void *context)
{
    struct state *state = context;
    groups_free(&state->groups);
    vec_free(&state->wanted);
    map_free(&state->names);
    pool_free(&state->texts);
    buffer_free(&state->text);
    free(state->key);
    free(state);
}

static void request(struct view_run *run)
{
    static const struct consumer_type consumer = {
        .kinds = KINDS(KIND_SAMPLE),
        .needs = HAS_TRACEPOINT,
        .create = create,
        .take = add,
        .merge = merge,
        .destroy = destroy,
    };
    view_consume(run, &consumer, run);
}

const struct view tracepoints_view = {
    .name = "tracepoints",
    .title = "Tracepoints",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_TRACEPOINT,
    .lack = "tracepoint samples",
    .remedy = "perf record -e sched:sched_switch -a -- COMMAND",
    .summary_rank = 50,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE,
    .groups_by_field = true,
    .request = request,
    .check_samples = check_samples,
    .finish = finish,
};
