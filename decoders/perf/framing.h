/* Stepping from one record to the next. */
#pragma once

#include "decoders/perf/perf.h"

enum framing {
    FRAMED,
    FRAME_CUT,
    FRAME_INVALID,
    FRAME_TOO_LATE, /* whole, but of no use to a pipe that has given out samples */
};

static inline u64 extra_size(const struct perf_data *perf, const struct record *record)
{
    struct cursor body = perf_cursor(perf, record->body);
    if (record->type == RECORD_AUXTRACE && body.left == AUXTRACE_RECORD_SIZE - RECORD_HEADER_SIZE)
        return cursor_u64(&body);
    /* simpleperf puts the data inside the record. */
    if (record->type == RECORD_TRACING_DATA && body.left <= 8)
        return cursor_u32(&body);
    return 0;
}

/* Frames the record at *offset of `bytes`, and on success moves past it. */
static ALWAYS_INLINE enum framing next_record(const struct perf_data *perf, struct span bytes,
                                              size_t *offset, struct record *record)
{
    size_t left = bytes.size - *offset;
    if (UNLIKELY(left < RECORD_HEADER_SIZE))
        return FRAME_CUT;
    const u8 *at = bytes.data + *offset;
    size_t size = load_u16(at + 6, perf->big_endian);
    *record = (struct record){load_u32(at, perf->big_endian),
                              load_u16(at + 4, perf->big_endian),
                              {at + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE},
                              .offset = *offset};
    /* No writer uses types this large, so they show text or garbage where a header should be. */
    if (UNLIKELY(size < RECORD_HEADER_SIZE || record->type > UINT16_MAX || !record->type))
        return FRAME_INVALID;
    if (UNLIKELY(size > left))
        return FRAME_CUT;
    if (UNLIKELY(record->type >= RECORD_ATTR)) {
        u64 extra = extra_size(perf, record);
        record->extra = (struct span){at + size, MIN(extra, left - size)};
        if (extra > left - size)
            return FRAME_CUT;
    }
    *offset += size + record->extra.size;
    return FRAMED;
}

/* With all of its extra bytes, whether or not they are there. */
static inline u64 whole_size(const struct perf_data *perf, const struct record *record)
{
    return add_saturating(RECORD_HEADER_SIZE + record->body.size, extra_size(perf, record));
}

static inline bool is_compressed(const struct record *record)
{
    return record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2;
}

/* Its type is not the one that perf has for this number. */
static inline bool is_foreign(const struct perf_data *perf, const struct record *record)
{
    return perf->has_foreign_types && record->type >= RECORD_ID_INDEX;
}

struct window {
    struct span bytes;
    bool is_last;
};

/* The next `size` bytes or a few more, short of `end`. It has fewer at the deadline. */
struct window peek_window(struct feed *feed, size_t size, u64 end, u64 deadline);
/* Skips to `end`, or as far as the feed goes. */
bool skip_unread(struct feed *feed, u64 end, bool *is_text, struct error *error);

void note_unread(struct perf_data *perf, const struct record_file *file, u64 offset, u64 size,
                 enum framing framing);
/* Says why a walk stopped where the feed stands, and skips the rest. */
bool note_bad_framing(struct perf_data *perf, const struct record_file *file, struct feed *feed,
                      u64 end, enum framing framing, struct error *error);
