#include "decoders/perf/sideband.h"

#include "decoders/perf/switches.h"

struct member {
    const char *name; /* NULL: not shown */
    u8 size;          /* 0 ends the list; REST takes the text up to the trailer */
    enum field_type type;
};

enum {
    REST = 255
};

static const struct record_layout {
    const char *name; /* for KIND_RECORD */
    enum sample_kind kind;
    u8 least_size;
    struct member members[5];
} layouts[KERNEL_RECORD_END] = {
    [RECORD_MMAP] = {NULL, KIND_MMAP, 33},
    [RECORD_MMAP2] = {NULL, KIND_MMAP, 65},
    [RECORD_COMM] = {NULL, KIND_COMM, 9},
    [RECORD_FORK] = {NULL, KIND_FORK, 16},
    [RECORD_EXIT] = {NULL, KIND_EXIT, 16},
    [RECORD_LOST] = {NULL, KIND_LOST, 16, {{"id", 8}, {"lost", 8}}},
    [RECORD_LOST_SAMPLES] = {NULL, KIND_LOST, 8, {{"lost", 8}}},
    [RECORD_THROTTLE] = {NULL, KIND_THROTTLE, 16, {{NULL, 8}, {"id", 8}}},
    [RECORD_UNTHROTTLE] = {NULL, KIND_UNTHROTTLE, 16, {{NULL, 8}, {"id", 8}}},
    [RECORD_SWITCH] = {NULL, KIND_SWITCH, 0},
    [RECORD_SWITCH_CPU_WIDE] = {NULL,
                                KIND_SWITCH,
                                8,
                                {{"other_pid", 4, FIELD_SIGNED}, {"other_tid", 4, FIELD_SIGNED}}},
    [RECORD_READ] = {"read", KIND_RECORD, 8},
    [RECORD_AUX] = {"aux",
                    KIND_RECORD,
                    24,
                    {{"offset", 8, FIELD_HEX}, {"size", 8, FIELD_HEX}, {"flags", 8, FIELD_HEX}}},
    [RECORD_ITRACE_START] = {"itrace_start", KIND_RECORD, 8},
    [RECORD_NAMESPACES] = {"namespaces", KIND_RECORD, 16},
    [RECORD_KSYMBOL] = {"ksymbol",
                        KIND_RECORD,
                        17,
                        {{"start", 8, FIELD_HEX},
                         {"size", 4, FIELD_HEX},
                         {NULL, 2},
                         {"unregistered", 2},
                         {"name", REST}}},
    [RECORD_BPF_EVENT] = {"bpf_event", KIND_RECORD, 16, {{"type", 2}, {NULL, 2}, {"id", 4}}},
    [RECORD_CGROUP] = {"cgroup", KIND_RECORD, 9, {{"id", 8}, {"path", REST}}},
    [RECORD_TEXT_POKE] = {"text_poke",
                          KIND_RECORD,
                          12,
                          {{"start", 8, FIELD_HEX}, {"old_size", 2}, {"new_size", 2}}},
    [RECORD_AUX_OUTPUT_HW_ID] = {"aux_output_hw_id", KIND_RECORD, 8, {{"hw_id", 8, FIELD_HEX}}},
    [RECORD_CALLCHAIN_DEFERRED] = {"callchain_deferred",
                                   KIND_RECORD,
                                   16,
                                   {{"cookie", 8, FIELD_HEX}, {"frames", 8}}},
};

static const struct record_layout *layout_of(const struct sideband *sideband)
{
    static const struct record_layout counts[] = {
        [LOST_IN_TOTAL] = {"lost_total", KIND_RECORD, 8, {{"samples", 8}}},
        [LEFT_OUT_BY_FILTER] = {"bpf_filtered", KIND_RECORD, 8, {{"samples", 8}}},
    };
    return sideband->loss ? &counts[sideband->loss] : &layouts[sideband->record.type];
}

static void describe_member(const struct member *member, struct cursor *cursor,
                            struct field_sink *sink)
{
    struct field field = {member->name, member->type};
    if (member->size == REST)
        field = (struct field){member->name, FIELD_TEXT, .bytes = span_to_nul(cursor_rest(cursor))};
    else
        field.number = member->size == 8   ? cursor_u64(cursor)
                       : member->size == 4 ? cursor_u32(cursor)
                                           : cursor_u16(cursor);
    if (field.type == FIELD_SIGNED)
        field.number = (u64)(i32)field.number;
    if (field.name)
        sink->put(sink, &field);
}

static void describe_sideband(const void *data, struct field_sink *sink)
{
    const struct sideband *sideband = data;
    const struct record *record = &sideband->record;
    const struct record_layout *layout = layout_of(sideband);
    struct cursor cursor = cursor_over(record->body, sideband->big_endian);
    field_text(sink, "record", layout->name);
    if (layout->kind == KIND_SWITCH) {
        field_text(sink, "direction", record->misc & MISC_SWITCH_OUT ? "out" : "in");
        if (record->misc & MISC_PREEMPTED)
            field_number(sink, "preempted", 1);
    }
    for (size_t i = 0; i < ARRAY_SIZE(layout->members) && layout->members[i].size; i++)
        describe_member(&layout->members[i], &cursor, sink);
}

/* Takes the trailer off the record's body, if there is room for one. */
static void parse_trailer(const struct perf_data *perf, struct record *record,
                          struct sample *sample)
{
    const struct perf_event *event = event_of_trailer(perf, record->body);
    if (!event || !event->has_trailer)
        return;
    u64 type = event->pmu.sample_type;
    size_t size = words_size(type & SAMPLE_TRAILER);
    if (record->body.size < size + layouts[record->type].least_size)
        return;
    record->body.size -= size;
    struct cursor cursor =
        perf_cursor(perf, (struct span){record->body.data + record->body.size, size});
    if (type & SAMPLE_TID) {
        sample->pid = (i32)cursor_u32(&cursor);
        sample->tid = (i32)cursor_u32(&cursor);
        sample->has |= HAS_PID | HAS_TID;
    }
    if (type & SAMPLE_TIME) {
        sample->time = cursor_u64(&cursor);
        /* Some writers mark what was there before the recording with all ones, not with zero. */
        sample->moment = sample->time = sample->time == UINT64_MAX ? 0 : sample->time;
        sample->has |= HAS_TIME;
    }
    cursor_skip(&cursor, words_size(type & (SAMPLE_ID | SAMPLE_STREAM_ID)));
    if (type & SAMPLE_CPU) {
        sample->cpu = (i32)cursor_u32(&cursor);
        sample->has |= HAS_CPU;
    }
}

static void parse_mapping(struct cursor *cursor, const struct record *record,
                          struct task_change *map)
{
    map->start = cursor_u64(cursor);
    map->size = cursor_u64(cursor);
    map->offset = cursor_u64(cursor);
    map->is_data = record->misc & MISC_MMAP_DATA;
    map->has_identity = record->type == RECORD_MMAP2;
    if (!map->has_identity)
        return;
    if (record->misc & MISC_MMAP_BUILD_ID) {
        u8 size = cursor_u8(cursor);
        cursor_skip(cursor, 3);
        map->build_id = cursor_bytes(cursor, MAX_BUILD_ID);
        map->build_id.size = MIN(map->build_id.size, size);
    } else {
        map->major = cursor_u32(cursor);
        map->minor = cursor_u32(cursor);
        map->inode = cursor_u64(cursor);
        map->generation = cursor_u64(cursor);
    }
    map->protection = cursor_u32(cursor);
    map->map_flags = cursor_u32(cursor);
}

static void parse_change(const struct perf_data *perf, const struct record *record,
                         enum sample_kind kind, struct task_change *change)
{
    struct cursor cursor = perf_cursor(perf, record->body);
    *change = (struct task_change){0};
    bool has_parent = kind == KIND_FORK || kind == KIND_EXIT;
    change->pid = (i32)cursor_u32(&cursor);
    change->parent_pid = has_parent ? (i32)cursor_u32(&cursor) : -1;
    change->tid = (i32)cursor_u32(&cursor);
    change->parent_tid = has_parent ? (i32)cursor_u32(&cursor) : -1;
    if (kind == KIND_MMAP)
        parse_mapping(&cursor, record, change);
    else
        change->is_exec = record->misc & MISC_EXEC;
    if (!has_parent)
        change->name = span_to_nul(cursor_rest(&cursor));
}

bool parse_sideband(const struct perf_data *perf, const struct record *record, struct sideband *out)
{
    const struct record_layout *layout = &layouts[record->type];
    /* Switches come by the million, and clearing the members that `has` guards took the longest. */
    memset(&out->sample, 0, offsetof(struct sample, source));
    out->sample.kind = layout->kind;
    out->sample.mode = record_mode(record);
    out->sample.has = HAS_DETAILS;
    out->sample.source = "perf";
    out->sample.change = NULL;
    out->sample.details = (struct details){NULL, describe_sideband, out};
    out->record = *record;
    out->loss = LOST_BY_HARDWARE;
    out->big_endian = perf->big_endian;
    if (record->body.size < layout->least_size)
        return false;
    parse_trailer(perf, &out->record, &out->sample);
    if (record->type == RECORD_LOST_SAMPLES) {
        out->loss = record->misc & MISC_FILTERED_BY_BPF                 ? LEFT_OUT_BY_FILTER
                    : (out->sample.has & HAS_TIME) && !out->sample.time ? LOST_IN_TOTAL
                                                                        : LOST_BY_HARDWARE;
        out->sample.kind = layout_of(out)->kind;
    }
    if (layout->kind == KIND_SWITCH) {
        out->thread_switch = switch_of_record(perf, record);
        out->sample.thread_switch = &out->thread_switch;
        out->sample.has |= HAS_SWITCH;
    }
    if (layout->kind >= KIND_MMAP && layout->kind <= KIND_EXIT) {
        parse_change(perf, &out->record, layout->kind, &out->change);
        out->sample.change = &out->change;
        /* The trailer names whoever was running, which for the tool's own records is nobody. */
        bool has_trailer = out->sample.has & HAS_TID;
        out->change.running_pid = has_trailer ? out->sample.pid : out->change.pid;
        out->change.running_tid = has_trailer ? out->sample.tid : out->change.tid;
        out->sample.pid = out->change.pid;
        out->sample.tid = out->change.tid;
        out->sample.has |= HAS_PID | HAS_TID;
    }
    return true;
}
