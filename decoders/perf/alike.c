#include "decoders/perf/alike.h"

#include "decoders/perf/clock.h"

struct alike_reader {
    const struct perf_data *perf;
    const struct perf_event *event;
    struct span body; /* of the last record that was taken */
    const u8 *end;
    u64 clock;
};

/* Whether the next record has the last one's header and event. */
static ALWAYS_INLINE bool peek_alike(const struct alike_reader *reader, struct span *body)
{
    const u8 *header = reader->body.data + reader->body.size;
    if ((size_t)(reader->end - header) < RECORD_HEADER_SIZE + reader->body.size ||
        memcmp(header, reader->body.data - RECORD_HEADER_SIZE, RECORD_HEADER_SIZE) != 0)
        return false;
    *body = (struct span){header + RECORD_HEADER_SIZE, reader->body.size};
    return event_of_sample(reader->perf, *body) == reader->event;
}

static ALWAYS_INLINE void deliver_singly(struct alike_reader *reader, struct parsed_sample *parsed,
                                         struct sink *sink)
{
    struct sample *sample = &parsed->sample;
    for (struct span body; peek_alike(reader, &body) && parse_alike(body, parsed);
         reader->body = body) {
        sample->moment =
            clock_tick(reader->perf, &reader->clock, sample->has & HAS_TIME, sample->time);
        sink->take(sink, sample);
    }
}

/* An address of 0 counts as none, so samples with addresses differ in what they have. */
static bool can_begin_series(const struct parsed_sample *parsed)
{
    const u64 needed = SAMPLE_TID | SAMPLE_TIME | SAMPLE_BRANCH_STACK;
    return (parsed->fields.present & (needed | SAMPLE_ADDR)) == needed &&
           parsed->sample.branches.count;
}

static ALWAYS_INLINE void deliver_in_series(struct alike_reader *reader, const struct sample *model,
                                            struct sink *sink)
{
    const size_t time_at = time_offset(reader->event), pid_at = time_at - 8,
                 entries_at = (size_t)((const u8 *)model->branches.entries - reader->body.data),
                 count_at =
                     entries_at - (reader->event->branch_filter & BRANCH_FILTER_HW_INDEX ? 16 : 8),
                 ahead = LONGEST_SERIES * (RECORD_HEADER_SIZE + reader->body.size);
    struct series_member members[LONGEST_SERIES];
    size_t count;
    do {
        count = 0;
        for (struct span body; count < LONGEST_SERIES && peek_alike(reader, &body) &&
                               load_u64(body.data + count_at, false) == model->branches.count;
             reader->body = body) {
            /* This runs ahead of those who fetch the stacks. */
            __builtin_prefetch((const void *)((uintptr_t)body.data + ahead - RECORD_HEADER_SIZE));
            __builtin_prefetch((const void *)((uintptr_t)body.data + ahead + count_at));
            members[count++] =
                (struct series_member){(const void *)(body.data + entries_at),
                                       clock_tick(reader->perf, &reader->clock, true,
                                                  load_u64(body.data + time_at, false)),
                                       (i32)load_u32(body.data + pid_at, false)};
        }
        if (count)
            sink->take_series(sink, &(struct stack_series){model, count, members});
    } while (count == LONGEST_SERIES);
}

void decode_alike(struct open_chunk *records, struct span body, struct parsed_sample *parsed,
                  u64 *clock, struct sink *sink)
{
    const struct span bytes = records->piece.bytes;
    struct alike_reader reader = {records->perf, parsed->fields.event, body,
                                  bytes.data + bytes.size, *clock};
    if (!sink_wants(sink, KIND_SAMPLE))
        return;
    if (sink->take_series && can_begin_series(parsed))
        deliver_in_series(&reader, &parsed->sample, sink);
    else
        deliver_singly(&reader, parsed, sink);
    records->at = (size_t)(reader.body.data + reader.body.size - bytes.data);
    *clock = reader.clock;
}
