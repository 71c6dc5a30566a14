/* A line for each record, with its frames and branches indented under it. */
#include "base/escape.h"
#include "render/dump.h"

enum {
    TIME_WIDTH = 17,
    CPU_WIDTH = 4,
    TASK_WIDTH = 15,
    COMM_WIDTH = 15,
    MODE_WIDTH = 12,
    ADDRESS_WIDTH = 18
};

/* Writes name=value, or in a table, bare values in the columns while those last. */
struct text_sink {
    struct field_sink sink;
    struct buffer *out;
    const struct dump_column *column;
    u64 lists; /* a stack of bits: whether each open container is a list */

    bool opened;
};

static void put_value(struct buffer *out, const struct field *field)
{
    if (field->type == FIELD_NUMBER)
        put_decimal(out, field->number);
    else if (field->type == FIELD_SIGNED)
        put_signed(out, (i64)field->number);
    else if (field->type == FIELD_HEX)
        put_address(out, field->number);
    else if (field->type == FIELD_TEXT)
        put_printable(out, field->bytes);
    else
        put_hex_bytes(out, field->bytes);
}

static void put_in_column(struct text_sink *text, const struct field *field)
{
    put_char(text->out, ' ');
    size_t start = text->out->size;
    put_value(text->out, field);
    align_right(text->out, start, text->column++->width);
}

static void put_field(struct field_sink *sink, const struct field *field)
{
    struct text_sink *text = CONTAINER_OF(sink, struct text_sink, sink);
    struct buffer *out = text->out;
    bool opens = field->type == FIELD_OBJECT || field->type == FIELD_LIST;
    bool in_columns = text->column && text->column->name;
    /* A container whose members fill columns gets no brackets. */
    if ((opens && in_columns) || (field->type == FIELD_END && text->lists == 1))
        return;
    if (field->type == FIELD_END) {
        put_char(out, text->lists & 1 ? ']' : '}');
        text->lists >>= 1;
    } else if (in_columns) {
        put_in_column(text, field);
    } else {
        if (!text->opened)
            put_char(out, text->lists > 1 && (text->lists & 1) ? ',' : ' ');
        if (field->name) {
            put_printable(out, span_of(field->name));
            put_char(out, '=');
        }
        if (opens) {
            put_char(out, field->type == FIELD_LIST ? '[' : '{');
            text->lists = text->lists << 1 | (field->type == FIELD_LIST);
        } else {
            put_value(out, field);
        }
    }
    text->opened = opens;
}

/* The stack starts with a 1 that marks its bottom. */
static struct text_sink text_sink_to(struct buffer *out, const struct dump_column *columns)
{
    return (struct text_sink){{put_field}, out, columns, .lists = 1};
}

static void put_column(struct buffer *out, const char *text, size_t width)
{
    size_t start = out->size;
    put_printable(out, span_of(text ? text : "-"));
    align_left(out, start, width);
    put_char(out, ' ');
}

static void end_right(struct buffer *out, size_t start, size_t width)
{
    if (out->size == start)
        put_char(out, '-');
    align_right(out, start, width);
    put_char(out, ' ');
}

/* Only the columns that this recording can fill. */
static void put_context(struct buffer *out, const struct recording *recording,
                        const struct sample *sample)
{
    size_t start = out->size;
    if (sample->has & recording->offers & HAS_TIME)
        put_seconds(out, sample->time, 9);
    if (recording->offers & HAS_TIME)
        end_right(out, start, TIME_WIDTH);
    start = out->size;
    if (sample->has & recording->offers & HAS_CPU)
        put_signed(out, sample->cpu);
    if (recording->offers & HAS_CPU)
        end_right(out, start, CPU_WIDTH);
    if (!(recording->offers & (HAS_PID | HAS_TID)))
        return;
    start = out->size;
    if (sample->has & HAS_PID)
        put_signed(out, sample->pid);
    if (sample->has & HAS_TID) {
        put_char(out, '/');
        put_signed(out, sample->tid);
    }
    end_right(out, start, TASK_WIDTH);
    if (recording->tasks.names.keys.count)
        put_column(out, tasks_name_of(&recording->tasks, sample), COMM_WIDTH);
}

static void put_name(struct buffer *out, const struct namer *namer, const struct catalog *catalog,
                     struct place place, bool is_return)
{
    struct place site = call_site(place, is_return);
    u64 offset = site.offset;
    const char *name = namer->function(namer->context, site, &offset);
    if (!name && place.module >= FIRST_NAMED_MODULE)
        name = path_basename(catalog_module(catalog, place.module)->path);
    if (!name)
        return;
    put_char(out, ' ');
    put_printable(out, span_of(name));
    put_char(out, '+');
    put_address(out, offset + (place.offset - site.offset));
}

static void put_code(struct buffer *out, const struct namer *namer, struct scan_worker *worker,
                     u64 address, bool is_return)
{
    put_address(out, address);
    put_name(out, namer, worker->recording->catalog,
             locate_frame(&worker->locator, address, is_return), is_return);
}

static void put_stacks(struct buffer *out, const struct namer *namer, struct scan_worker *worker,
                       const struct sample *sample)
{
    for (struct chain_entry entry = {0}; next_chain_entry(sample, &entry);) {
        locator_enter_mode(&worker->locator, sample, entry.mode);
        put_text(out, "    frame  ");
        put_code(out, namer, worker, entry.address, entry.is_return);
        put_char(out, '\n');
    }
    locator_enter(&worker->locator, sample);
    const struct branch_stack *stack = &sample->branches;
    for (u32 i = 0; (sample->has & HAS_BRANCHES) && i < stack->count; i++) {
        if (branch_is_padding(&stack->entries[i]))
            continue;
        struct text_sink flags = text_sink_to(out, NULL);
        put_text(out, stack->kind == STACK_CALLS ? "    call   " : "    branch ");
        put_code(out, namer, worker, stack->entries[i].from, false);
        put_text(out, " -> ");
        put_code(out, namer, worker, stack->entries[i].to, false);
        describe_branch_flags(stack, i, &flags.sink);
        put_char(out, '\n');
    }
}

void dump_as_text(const struct namer *namer, struct scan_worker *worker,
                  const struct sample *sample, struct buffer *out)
{
    const struct recording *recording = worker->recording;
    const struct dump_column *columns = sample->has & HAS_PAYLOAD ? recording->dump_columns : NULL;
    struct text_sink payload = text_sink_to(out, columns), members = text_sink_to(out, NULL);
    struct place place = locate_sample(&worker->locator, sample);
    put_context(out, recording, sample);
    if (sample->kind != KIND_SAMPLE)
        put_column(out, sample_kind_name(sample->kind), 0);
    else if (!columns)
        put_column(out, recording->catalog->events.items[sample->event], 0);
    if (sample->mode && sample->kind < KIND_MMAP)
        put_column(out, mode_name(sample->mode), columns ? MODE_WIDTH : 0);
    else if (columns)
        put_column(out, NULL, MODE_WIDTH);
    size_t start = out->size;
    if (sample->has & HAS_IP) {
        put_address(out, sample->ip);
        end_right(out, start, columns ? ADDRESS_WIDTH : 0);
    }
    out->size--;
    if (columns)
        sample->payload.describe(sample->payload.data, &payload.sink);
    if (sample->has & (HAS_IP | HAS_PLACE))
        put_name(out, namer, recording->catalog, place, false);
    if (!columns) {
        describe_members(recording, sample, &members.sink);
        if (sample->has & HAS_PAYLOAD)
            sample->payload.describe(sample->payload.data, &payload.sink);
    }
    put_char(out, '\n');
    put_stacks(out, namer, worker, sample);
}

void put_dump_heading(struct buffer *out, const struct recording *recording)
{
    if (!recording->dump_columns)
        return;
    if (recording->offers & HAS_TIME)
        put_format(out, "%*s ", TIME_WIDTH, "time");
    if (recording->offers & HAS_CPU)
        put_format(out, "%*s ", CPU_WIDTH, "cpu");
    if (recording->offers & (HAS_PID | HAS_TID))
        put_format(out, "%*s ", TASK_WIDTH, "pid/tid");
    if ((recording->offers & (HAS_PID | HAS_TID)) && recording->tasks.names.keys.count)
        put_column(out, "comm", COMM_WIDTH);
    put_format(out, "%-*s %*s", MODE_WIDTH, "mode", ADDRESS_WIDTH, "ip");
    for (const struct dump_column *column = recording->dump_columns; column->name; column++)
        put_format(out, " %*s", (int)column->width, column->name);
    put_char(out, '\n');
}
