/* Records that the tool wrote: in a pipe they do the header's work. */
#include "decoders/perf/counters.h"

enum {

    UPDATE_NAME = 2
};

static const struct note_kind unknown_records = {"unknown_records", SEVERITY_INFO,
                                                 "records of unknown types, skipped", NULL};
static const struct note_kind counter_readings = {"counter_readings", SEVERITY_INFO,
                                                  "counter readings from perf stat, skipped", NULL};
static const struct note_kind trace_errors = {
    "trace_errors", SEVERITY_WARNING, "trace decoding errors that perf noted in the file", NULL};

void note_unknown_record(struct perf_data *perf, const struct record *record)
{
    note_detail(&perf->recording->notes, &unknown_records, 1, record->offset, "type %" PRIu32,
                record->type);
}

static bool index_attr(struct perf_data *perf, const struct record *record, struct error *error)
{
    struct cursor cursor = perf_cursor(perf, record->body);
    u32 size = record->body.size >= 8 ? load_u32(record->body.data + 4, perf->big_endian) : 0;
    struct span attr = cursor_bytes(&cursor, size ? size : SMALLEST_ATTR);
    if (attr.size < SMALLEST_ATTR)
        return fail(error, "offset %#" PRIx64 ": an event's attributes do not fit their record",
                    record->offset);
    return add_event(perf, attr, cursor_rest(&cursor), error);
}

static void index_update(struct perf_data *perf, struct cursor *body)
{
    u64 what = cursor_u64(body);
    struct perf_event *event = event_with_id(perf, cursor_u64(body));
    struct span name = span_to_nul(cursor_rest(body));
    if (what == UPDATE_NAME && event && name.size)
        event->name = perf_keep_name(perf, name);
}

struct aux_buffer aux_buffer_of(const struct perf_data *perf, const struct record *record)
{
    struct cursor body = perf_cursor(perf, record->body);
    struct aux_buffer buffer = {0};
    cursor_skip(&body, 8);
    buffer.stream_offset = cursor_u64(&body);
    buffer.reference = cursor_u64(&body);
    buffer.stream = cursor_u32(&body);
    buffer.tid = (i32)cursor_u32(&body);
    buffer.cpu = (i32)cursor_u32(&body);
    return buffer;
}

static void index_aux_buffer(struct perf_data *perf, const struct record_file *file,
                             const struct record *record)
{
    struct aux_buffer buffer = aux_buffer_of(perf, record);
    buffer.bytes = record->extra;
    buffer.file = &file->content;
    if (buffer.bytes.size)
        vec_push(&perf->aux_buffers, buffer);
}

/* An old record ends after `zero`. */
static struct tsc_conversion read_time_conversion(struct cursor *body)
{
    u64 shift = cursor_u64(body), multiplier = cursor_u64(body);
    struct tsc_conversion conversion = tsc_conversion_of(shift, multiplier, cursor_u64(body));
    conversion.start = cursor_u64(body);
    u64 mask = cursor_u64(body);
    cursor_skip(body, 1); /* whether `zero` is valid; perf writes the record only if it is */
    bool is_short = cursor_u8(body);
    conversion.mask = is_short ? mask : 0;
    return conversion;
}

static struct span sized_bytes(struct cursor *body)
{
    u32 size = cursor_u32(body);
    return cursor_bytes(body, size);
}

/* Tracepoint formats are the only thing that we need from the records that simpleperf splits. */
static void index_joined(struct perf_data *perf, const struct record *end)
{
    struct buffer *joined = &perf->joined;
    struct cursor cursor = perf_cursor(perf, buffer_span(joined));
    struct record whole = {cursor_u32(&cursor), .offset = end->offset};
    cursor_skip(&cursor, 4);
    if (whole.type == RECORD_SIMPLEPERF_TRACING_DATA || whole.type == RECORD_TRACING_DATA) {
        perf->tracing_data = perf_keep_bytes(perf, sized_bytes(&cursor));
    } else {
        note_unknown_record(perf, &whole);
    }
    joined->size = 0;
}

static bool describes_recording(const struct record *record)
{
    return record->type == RECORD_EVENT_TYPE || record->type == RECORD_TRACING_DATA ||
           record->type == RECORD_BUILD_ID || record->type == RECORD_EVENT_UPDATE ||
           record->type == RECORD_FEATURE;
}

bool index_tool_record(struct perf_data *perf, const struct record_file *file,
                       const struct record *record, struct error *error)
{
    struct cursor body = perf_cursor(perf, record->body);
    perf->late_records += perf->has_begun && describes_recording(record);
    switch (record->type) {
    case RECORD_ATTR:
        return index_attr(perf, record, error);
    case RECORD_EVENT_TYPE: {
        u64 config = cursor_u64(&body);
        *hashmap_put(&perf->names_by_config, &config) =
            (uintptr_t)perf_keep_name(perf, cursor_rest(&body));
        break;
    }
    case RECORD_TRACING_DATA:
    case RECORD_SIMPLEPERF_TRACING_DATA:
        perf->tracing_data =
            perf_keep_bytes(perf, record->extra.size ? record->extra : sized_bytes(&body));
        break;
    case RECORD_BUILD_ID:
        read_build_id(perf, record->misc, record->body);
        break;
    case RECORD_ID_INDEX:
        read_id_index(perf, &body);
        break;
    case RECORD_AUXTRACE_INFO:
        perf->aux.type = cursor_u32(&body);
        cursor_skip(&body, 4);
        perf->aux.info = perf_keep_bytes(perf, cursor_rest(&body));
        break;
    case RECORD_AUXTRACE:
        index_aux_buffer(perf, file, record);
        break;
    case RECORD_AUXTRACE_ERROR:
        note(&perf->recording->notes, &trace_errors, 1, record->offset);
        break;
    case RECORD_STAT:
        note(&perf->recording->notes, &counter_readings, 1, record->offset);
        break;
    case RECORD_EVENT_UPDATE:
        index_update(perf, &body);
        break;
    case RECORD_TIME_CONV:
        perf->aux.conversion = perf->tsc = read_time_conversion(&body);
        break;
    case RECORD_FEATURE: {
        u64 feature = cursor_u64(&body);
        read_feature(perf, feature, cursor_rest(&body), record->offset);
        break;
    }
    case RECORD_SIMPLEPERF_SPLIT:
        put_bytes(&perf->joined, record->body.data, record->body.size);
        break;
    case RECORD_SIMPLEPERF_SPLIT_END:
        index_joined(perf, record);
        break;
    default:
        if (record->type >= TOOL_RECORD_END)
            note_unknown_record(perf, record);
    }
    return true;
}
