#include "render/dump.h"
#include "render/json_sink.h"

static void describe_context(const struct recording *recording, const struct sample *sample,
                             struct field_sink *sink)
{
    field_text(sink, "source", sample->source);
    field_text(sink, "kind", sample_kind_name(sample->kind));
    if (sample->has & HAS_EVENT)
        field_text(sink, "event", recording->catalog->events.items[sample->event]);
    if (sample->has & HAS_TIME)
        field_number(sink, "time", sample->time);
    if (sample->has & HAS_CPU)
        field_signed(sink, "cpu", sample->cpu);
    if (sample->has & HAS_PID)
        field_signed(sink, "pid", sample->pid);
    if (sample->has & HAS_TID)
        field_signed(sink, "tid", sample->tid);
    field_text(sink, "comm", tasks_name_of(&recording->tasks, sample));
    field_text(sink, "mode", mode_name(sample->mode));
    if (sample->has & HAS_IP)
        field_hex(sink, "ip", sample->ip);
}

static void describe_place(const struct namer *namer, const struct catalog *catalog,
                           struct place place, struct field_sink *sink)
{
    u64 offset;
    const char *function = namer->function(namer->context, place, &offset);
    field_text(sink, "dso", catalog_module(catalog, place.module)->path);
    field_hex(sink, "offset", place.offset);
    field_text(sink, "symbol", function);
    if (function)
        field_hex(sink, "symbol_offset", offset);
}

static void describe_branches(const struct branch_stack *stack, struct field_sink *sink)
{
    static const char *const kinds[] = {"history", "filtered", "calls", "continued"};
    field_text(sink, "branch_stack", kinds[stack->kind]);
    field_list(sink, "branches");
    for (u32 i = 0; i < stack->count; i++) {
        if (branch_is_padding(&stack->entries[i]))
            continue;
        field_object(sink, NULL);
        field_hex(sink, "from", stack->entries[i].from);
        field_hex(sink, "to", stack->entries[i].to);
        describe_branch_flags(stack, i, sink);
        field_end(sink);
    }
    field_end(sink);
}

void dump_as_json(const struct namer *namer, struct scan_worker *worker,
                  const struct sample *sample, struct buffer *out)
{
    struct json_sink json = json_sink_to(out);
    struct field_sink *sink = &json.sink;
    field_object(sink, NULL);
    describe_context(worker->recording, sample, sink);
    if (sample->has & (HAS_IP | HAS_PLACE))
        describe_place(namer, worker->recording->catalog, locate_sample(&worker->locator, sample),
                       sink);
    describe_members(worker->recording, sample, sink);
    if (sample->has & HAS_PAYLOAD)
        describe_details(&sample->payload, sink);
    if (sample->has & HAS_CHAIN) {
        field_list(sink, "callchain");
        for (struct chain_entry entry = {0}; next_chain_entry(sample, &entry);)
            field_hex(sink, NULL, entry.address);
        field_end(sink);
    }
    if (sample->has & HAS_BRANCHES)
        describe_branches(&sample->branches, sink);
    field_end(sink);
    put_char(out, '\n');
}
