/* The file header, with the event and feature sections that it points to. */
#include "decoders/perf/perf.h"

enum {
    PIPE_HEADER_SIZE = 16,
    HEADER_SIZE_WITHOUT_FEATURES = 72,
    HEADER_SIZE = 104,
    SECTION_SIZE = 16,

    EVENT_TYPE_NAME_SIZE = 64,
};

static const struct note_kind unfinished = {
    "unfinished", SEVERITY_DAMAGE, "the recording was not finished",
    "its records are read, but event names and build ids were never written"};
static const struct note_kind cut_file = {"cut_file", SEVERITY_DAMAGE, "the file is cut short",
                                          NULL};
static const struct note_kind missing_features = {
    "missing_features", SEVERITY_DAMAGE, "feature sections that lie outside the file", NULL};

struct section {
    u64 offset, size;
};

static struct section read_section(struct cursor *cursor)
{
    u64 offset = cursor_u64(cursor);
    return (struct section){offset, cursor_u64(cursor)};
}

bool has_perf_magic(struct span bytes)
{
    return span_starts_with(bytes, "PERFILE2") || span_starts_with(bytes, "2ELIFREP") ||
           span_starts_with(bytes, "PERFFILE");
}

static bool read_events(struct perf_data *perf, struct span file, struct section section,
                        u64 entry_size, struct error *error)
{
    struct span entries;
    if (entry_size < SMALLEST_ATTR + SECTION_SIZE || entry_size > MAX_RECORD_SIZE)
        return fail(error,
                    "offset 0x10: %" PRIu64 " is not a possible size for an event's attributes",
                    entry_size);
    if (!span_slice(file, section.offset, section.size, &entries))
        return fail(error, "offset %#" PRIx64 ": the file ends before the end of its event list",
                    section.offset);
    u64 id_bytes = 0;
    for (struct cursor cursor = perf_cursor(perf, entries); cursor.left >= entry_size;) {
        struct span attr = cursor_bytes(&cursor, entry_size - SECTION_SIZE), ids = {0};
        struct section place = read_section(&cursor);
        /* The sum, or each event could name the whole file as its ids. */
        id_bytes = add_saturating(id_bytes, place.size);
        if (place.size &&
            (!span_slice(file, place.offset, place.size, &ids) || id_bytes > file.size))
            return fail(error, "offset %#tx: an event's ids lie outside the file",
                        attr.data - file.data);
        if (!add_event(perf, attr, ids, error))
            return false;
    }
    return true;
}

static void read_event_types(struct perf_data *perf, struct span file, struct section section)
{
    struct span types = {0};
    span_slice(file, section.offset, section.size, &types);
    for (struct cursor cursor = perf_cursor(perf, types);
         cursor.left >= 8 + EVENT_TYPE_NAME_SIZE;) {
        u64 config = cursor_u64(&cursor);
        const char *name = perf_keep(perf, cursor_bytes(&cursor, EVENT_TYPE_NAME_SIZE));
        *hashmap_put(&perf->names_by_config, &config) = (uintptr_t)name;
    }
}

/* The bitmap is an array of the writer's longs, whose size only matters if they are big-endian. */
static void read_feature_bitmap(struct cursor *header, u64 bitmap[FEATURE_END / 64])
{
    for (size_t i = 0; i < FEATURE_END / 64; i++)
        bitmap[i] = cursor_u64(header);
    if (header->big_endian && !(u32)bitmap[0] && (bitmap[0] >> 32 & BIT(FEATURE_HOSTNAME)))
        for (size_t i = 0; i < FEATURE_END / 64; i++)
            bitmap[i] = bitmap[i] << 32 | bitmap[i] >> 32;
}

static void read_features(struct perf_data *perf, struct span file, size_t table, const u64 *bitmap)
{
    struct cursor cursor = perf_cursor(perf, (struct span){file.data + table, file.size - table});
    for (u64 feature = 0; feature < FEATURE_END; feature++) {
        if (!(bitmap[feature / 64] & BIT(feature % 64)))
            continue;
        struct section section = read_section(&cursor);
        struct span bytes;
        if (!cursor.overrun && span_slice(file, section.offset, section.size, &bytes))
            read_feature(perf, feature, bytes, section.offset);
        else
            note(&perf->recording->notes, &missing_features, 1,
                 cursor.overrun ? file.size : section.offset);
    }
}

static void find_records(struct perf_data *perf, struct span file, struct section data,
                         const u64 *bitmap, size_t *begin, size_t *end)
{
    *begin = MIN(data.offset, file.size);
    *end = file.size;
    /* A recording with no records has its feature table here, and that starts with an offset. */
    struct cursor first = perf_cursor(perf, (struct span){file.data + *begin, file.size - *begin});
    struct section feature = read_section(&first);
    bool is_empty =
        !data.size && !first.overrun && feature.offset > *begin && feature.offset <= file.size;
    bool has_features = bitmap[0] | bitmap[1] | bitmap[2] | bitmap[3];
    if (data.offset > file.size || data.size > file.size - *begin) {
        note_detail(&perf->recording->notes, &cut_file, 0, file.size,
                    "its header promises %" PRIu64 " bytes or more",
                    add_saturating(data.offset, data.size));
    } else if (data.size || is_empty || (*begin == file.size && !has_features)) {
        *end = *begin + data.size;
        read_features(perf, file, *end, bitmap);
    } else {
        note_detail(&perf->recording->notes, &unfinished, 0, 0x30, "the data size is 0");
    }
}

bool read_header(struct perf_data *perf, struct span file, size_t *begin, size_t *end,
                 struct error *error)
{
    if (!has_perf_magic(file))
        return fail(error, "offset 0x0: not a perf.data: it does not start with PERFILE2");
    if (file.size < PIPE_HEADER_SIZE)
        return fail(error, "offset %#zx: the file ends inside its header", file.size);
    /* The old magic reads the same in both byte orders, but only one makes the header's size small.
     */
    perf->big_endian = span_starts_with(file, "PERFFILE")
                           ? load_u64(file.data + 8, false) > UINT32_MAX
                           : file.data[0] == '2';
    struct cursor header = perf_cursor(perf, file);
    cursor_skip(&header, 8);
    u64 header_size = cursor_u64(&header);
    perf->is_pipe = header_size == PIPE_HEADER_SIZE;
    if (perf->is_pipe) {
        *begin = PIPE_HEADER_SIZE;
        *end = file.size;
        return true;
    }
    if (header_size < HEADER_SIZE_WITHOUT_FEATURES)
        return fail(error, "offset 0x8: %" PRIu64 " is not a possible header size", header_size);
    u64 entry_size = cursor_u64(&header), bitmap[FEATURE_END / 64] = {0};
    struct section events = read_section(&header), data = read_section(&header),
                   event_types = read_section(&header);
    if (header_size >= HEADER_SIZE)
        read_feature_bitmap(&header, bitmap);
    if (header.overrun)
        return fail(error, "offset %#zx: the file ends inside its header", file.size);
    if (!read_events(perf, file, events, entry_size, error))
        return false;
    read_event_types(perf, file, event_types);
    find_records(perf, file, data, bitmap, begin, end);
    return true;
}
