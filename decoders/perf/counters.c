#include "decoders/perf/counters.h"

#include "base/workers.h"
#include "decoders/perf/chunk.h"

/* In a key, for a counter that all threads share. */
#define ANY_THREAD UINT64_MAX

static const struct note_kind unused_counts = {
    "unused_counts", SEVERITY_WARNING,
    "the samples carry counter values that have no ids or are in reverse order (--overwrite)",
    "each counts for its own event alone, and only dump shows the values"};
static const struct note_kind unknown_counters = {
    "unknown_counters", SEVERITY_DAMAGE,
    "values of a counter that the file does not describe, skipped", NULL};
static const struct note_kind falling_counters = {
    "falling_counters", SEVERITY_WARNING, "counter values below the one before them, skipped",
    NULL};

void read_id_index(struct perf_data *perf, struct cursor *body)
{
    for (u64 left = cursor_u64(body); left && body->left >= 32; left--) {
        struct perf_event *event = event_with_id(perf, cursor_u64(body));
        cursor_skip(body, 16); /* the ring buffer and the CPU */
        if ((i32)cursor_u64(body) == -1 && event)
            event->is_inherited = false; /* it counts a whole CPU, whatever its attribute says */
    }
}

struct readings readings_of(const struct perf_data *perf, const struct perf_event *event,
                            struct span body)
{
    const struct counter_layout *layout = &event->counters;
    struct cursor cursor = perf_cursor(perf, body);
    cursor_skip(&cursor, layout->offset);
    u64 count = event->read_format & READ_GROUP ? cursor_u64(&cursor) : 1;
    cursor_skip(&cursor, layout->heading_size);
    struct span values = cursor_array(&cursor, count, layout->stride);
    if (cursor.overrun)
        return (struct readings){0};
    /* Since Linux 6.12 each thread that inherits a counter reports its own copy, under one id. */
    bool is_per_thread = event->is_inherited && layout->tid_offset;
    return (struct readings){
        values.data, count, layout->stride, layout->id_offset,
        is_per_thread ? load_u32(body.data + layout->tid_offset, perf->big_endian) : ANY_THREAD};
}

static inline struct counter_value next_reading(const struct perf_data *perf,
                                                struct readings *readings)
{
    const u8 *at = readings->next;
    readings->next += readings->stride;
    readings->left--;
    return (struct counter_value){
        {load_u64(at + readings->id_offset, perf->big_endian), readings->thread},
        load_u64(at, perf->big_endian)};
}

void counters_start(struct counters *counters, const struct perf_data *perf,
                    const struct perf_chunk *chunk)
{
    *counters = (struct counters){0};
    for (size_t i = 0; i < chunk->counter_count; i++) {
        const struct counter_value *start = &perf->counter_starts.items[chunk->first_counter + i];
        map_put(&counters->states, start->key)->value = start->value;
    }
}

struct increase next_increase(struct counters *counters, const struct perf_data *perf,
                              struct readings *readings, struct notes *notes, u64 offset)
{
    struct counter_value reading = next_reading(perf, readings);
    struct counter_state *state = map_put(&counters->states, reading.key);
    u64 previous = state->value;
    state->value = reading.value;
    if (UNLIKELY(!state->event) && !(state->event = event_with_id(perf, reading.key.id))) {
        note(notes, &unknown_counters, 1, offset);
        return (struct increase){0};
    }
    if (LIKELY(reading.value >= previous))
        return (struct increase){state->event, reading.value - previous};
    /* A new thread has the number of one that has ended, and counts from zero. */
    if (reading.key.thread != ANY_THREAD)
        return (struct increase){state->event, reading.value};
    note(notes, &falling_counters, 1, offset);
    return (struct increase){state->event, 0};
}

struct last_value {
    u64 value;
    const struct perf_event *sampler;
};

struct last_values {
    MAP(struct counter_key, struct last_value) map;
};

struct counter_pass {
    struct perf_data *perf;
    struct last_values *of_chunks; /* by the pipeline's slot */
    size_t first;                  /* chunk */
};

static bool read_same_counters(const struct readings *a, const struct readings *b)
{
    if (a->left != b->left || a->thread != b->thread)
        return false;
    for (size_t i = 0, at = a->id_offset; i < a->left; i++, at += a->stride)
        if (memcmp(a->next + at, b->next + at, sizeof(u64)) != 0)
            return false;
    return true;
}

static void keep_values(struct last_values *last, const struct perf_data *perf,
                        const struct perf_event *sampler, struct readings readings)
{
    while (readings.left) {
        struct counter_value reading = next_reading(perf, &readings);
        *map_put(&last->map, reading.key) = (struct last_value){reading.value, sampler};
    }
}

/* Samples come in long runs that read the same counters, and only the last of a run matters. */
static void find_last_values(void *context, UNUSED unsigned worker, size_t index, size_t slot)
{
    struct counter_pass *pass = context;
    const struct perf_data *perf = pass->perf;
    const struct perf_chunk *chunk = &perf->chunks.items[pass->first + index];
    /* A copy, because the slots share cache lines. */
    struct last_values last = pass->of_chunks[slot];
    OPEN_CHUNK records = chunk_open(perf, chunk);
    const struct perf_event *sampler = NULL;
    struct readings latest = {0};
    for (struct record record; chunk_next(&records, &record);) {
        const struct perf_event *event =
            record.type == RECORD_SAMPLE ? event_of_sample(perf, record.body) : NULL;
        if (!event || !event->reads_counters)
            continue;
        struct readings readings = readings_of(perf, event, record.body);
        if (event != sampler || !read_same_counters(&readings, &latest))
            keep_values(&last, perf, sampler, latest);
        sampler = event;
        latest = readings;
    }
    keep_values(&last, perf, sampler, latest);
    pass->of_chunks[slot] = last;
}

static bool carry_over(void *context, size_t index, size_t slot)
{
    struct counter_pass *pass = context;
    struct perf_data *perf = pass->perf;
    struct perf_chunk *chunk = &perf->chunks.items[pass->first + index];
    chunk->first_counter = perf->counter_starts.count;
    map_each (last, &pass->of_chunks[slot].map) {
        const struct perf_event *counted = event_with_id(perf, last->key.id);
        if (!counted)
            continue;
        catalog_join_events(perf->recording->catalog, counted->pmu.event,
                            last->value.sampler->pmu.event);
        u64 *value = map_put(&perf->counter_values, last->key);
        if (*value)
            vec_push(&perf->counter_starts, (struct counter_value){last->key, *value});
        *value = last->value.value;
    }
    chunk->counter_count = perf->counter_starts.count - chunk->first_counter;
    map_free(&pass->of_chunks[slot].map);
    return true;
}

/* A group has its size and its times before the values. A lone value has the times after it. */
static struct counter_layout layout_of(const struct perf_event *event)
{
    u64 fields = event->readable_fields, format = event->read_format;
    size_t times = words_size(format & (READ_TIME_ENABLED | READ_TIME_RUNNING));
    size_t heading = format & READ_GROUP ? times : 0, id_offset = 8 + times - heading;
    return (struct counter_layout){
        .offset = words_size(fields & SAMPLE_LEADING),
        .tid_offset =
            fields & SAMPLE_TID ? words_size(fields & (SAMPLE_IDENTIFIER | SAMPLE_IP)) + 4 : 0,
        .heading_size = heading,
        .stride = id_offset + words_size(format & (READ_ID | READ_LOST)),
        .id_offset = id_offset,
    };
}

void choose_counters(struct perf_data *perf)
{
    vec_each (event, &perf->events) {
        if (!(event->readable_fields & SAMPLE_READ) || is_first_revision(perf->recording->catalog))
            continue;
        event->counters = layout_of(event);
        event->reads_counters = (event->read_format & READ_ID) && !event->is_written_backward;
        if (!event->reads_counters)
            note(&perf->recording->notes, &unused_counts, 0, NO_OFFSET);
    }
}

void index_counters(struct perf_data *perf, size_t first, size_t end)
{
    bool any = false;
    vec_each (event, &perf->events)
        any |= event->reads_counters;
    if (!any)
        return;
    struct counter_pass pass = {perf, xcalloc(pipeline_slots(perf->jobs), sizeof *pass.of_chunks),
                                first};
    run_pipeline(perf->jobs, end - first, &(struct pipeline){find_last_values, carry_over, &pass});
    vec_each (file, &perf->files)
        mapped_release(&(*file)->content, 0, (*file)->content.bytes.size);
    free(pass.of_chunks);
}
