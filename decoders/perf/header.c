/* The file header, with the event and feature sections that it points to. */
#include "decoders/perf/perf.h"

enum {
    PIPE_HEADER_SIZE = 16,
    HEADER_SIZE_WITHOUT_FEATURES = 72,
    HEADER_SIZE = 104,
    SECTION_SIZE = 16,

    EVENT_TYPE_NAME_SIZE = 64,
    LONGEST_FRONT = 16 << 20, /* of a feed: what may come before its records */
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

/* `bytes` start at offset `base` of the file, and the table at `table`. */
static void read_features(struct perf_data *perf, struct span bytes, u64 base, u64 table,
                          const u64 *bitmap)
{
    struct cursor cursor = perf_cursor(perf, bytes);
    cursor_skip(&cursor, table - base);
    for (u64 feature = 0; feature < FEATURE_END; feature++) {
        if (!(bitmap[feature / 64] & BIT(feature % 64)))
            continue;
        struct section section = read_section(&cursor);
        struct span own = {0};
        if (!cursor.overrun && (span_slice(bytes, section.offset - base, section.size, &own) ||
                                (!section.size && section.offset < base)))
            read_feature(perf, feature, own, section.offset);
        else
            note(&perf->recording->notes, &missing_features, 1,
                 cursor.overrun ? base + bytes.size : section.offset);
    }
}

static void note_cut(struct perf_data *perf, u64 size, u64 promised)
{
    note_detail(&perf->recording->notes, &cut_file, 0, size,
                "its header promises %" PRIu64 " bytes or more", promised);
}

/* Narrows the layout to what the file has. */
static void find_records(struct perf_data *perf, struct span file, struct file_layout *layout)
{
    const u64 *bitmap = layout->features, begin = MIN(layout->begin, file.size);
    bool has_size = layout->end > layout->begin;
    /* A recording with no records has its feature table here, and that starts with an offset. */
    struct cursor first = perf_cursor(perf, (struct span){file.data + begin, file.size - begin});
    struct section feature = read_section(&first);
    bool is_empty =
        !has_size && !first.overrun && feature.offset > begin && feature.offset <= file.size;
    bool has_features = bitmap[0] | bitmap[1] | bitmap[2] | bitmap[3];
    layout->begin = begin;
    if (layout->end > file.size) {
        note_cut(perf, file.size, layout->end);
    } else if (has_size || is_empty || (begin == file.size && !has_features)) {
        read_features(perf, file, 0, layout->end, bitmap);
        return;
    } else {
        note_detail(&perf->recording->notes, &unfinished, 0, 0x30, "the data size is 0");
    }
    layout->end = file.size;
}

struct header {
    bool big_endian;
    u64 size, entry_size;
    struct section events, data, event_types;
    u64 features[FEATURE_END / 64];
};

static bool parse_header(struct span file, struct header *header, struct error *error)
{
    if (!has_perf_magic(file))
        return fail(error, "offset 0x0: not a perf.data: it does not start with PERFILE2");
    if (file.size < PIPE_HEADER_SIZE)
        return fail(error, "offset %#zx: the file ends inside its header", file.size);
    /* The old magic reads the same in both byte orders, but only one makes the header's size small.
     */
    *header = (struct header){span_starts_with(file, "PERFFILE")
                                  ? load_u64(file.data + 8, false) > UINT32_MAX
                                  : file.data[0] == '2'};
    struct cursor cursor = cursor_over(file, header->big_endian);
    cursor_skip(&cursor, 8);
    header->size = cursor_u64(&cursor);
    if (header->size == PIPE_HEADER_SIZE)
        return true;
    if (header->size < HEADER_SIZE_WITHOUT_FEATURES)
        return fail(error, "offset 0x8: %" PRIu64 " is not a possible header size", header->size);
    header->entry_size = cursor_u64(&cursor);
    header->events = read_section(&cursor);
    header->data = read_section(&cursor);
    header->event_types = read_section(&cursor);
    if (header->size >= HEADER_SIZE)
        read_feature_bitmap(&cursor, header->features);
    return !cursor.overrun ||
           fail(error, "offset %#zx: the file ends inside its header", file.size);
}

/* Gives the layout as the header promises it. */
static bool read_front(struct perf_data *perf, struct span file, struct file_layout *layout,
                       struct error *error)
{
    struct header header;
    if (!parse_header(file, &header, error))
        return false;
    perf->big_endian = perf->recording->big_endian = header.big_endian;
    perf->is_pipe = header.size == PIPE_HEADER_SIZE;
    *layout = (struct file_layout){PIPE_HEADER_SIZE, NO_END};
    if (perf->is_pipe)
        return true;
    layout->begin = header.data.offset;
    layout->end = add_saturating(header.data.offset, header.data.size);
    memcpy(layout->features, header.features, sizeof header.features);
    if (!read_events(perf, file, header.events, header.entry_size, error))
        return false;
    read_event_types(perf, file, header.event_types);
    return true;
}

bool read_header(struct perf_data *perf, struct span file, struct file_layout *layout,
                 struct error *error)
{
    if (!read_front(perf, file, layout, error))
        return false;
    if (perf->is_pipe)
        layout->end = file.size;
    else
        find_records(perf, file, layout);
    return true;
}

static bool lies_in(struct span front, struct section section)
{
    return !section.size || span_slice(front, section.offset, section.size, &(struct span){0});
}

static bool events_lie_in(struct span front, const struct header *header)
{
    struct span entries;
    if (!span_slice(front, header->events.offset, header->events.size, &entries) ||
        header->entry_size < SECTION_SIZE)
        return false;
    for (struct cursor cursor = cursor_over(entries, header->big_endian);
         cursor.left >= header->entry_size;) {
        cursor_skip(&cursor, header->entry_size - SECTION_SIZE);
        if (!lies_in(front, read_section(&cursor)))
            return false;
    }
    return lies_in(front, header->event_types);
}

bool header_is_in_front(struct feed *feed, bool *is_pipe)
{
    struct header header = {0};
    struct error error;
    parse_header(feed_peek(feed, PIPE_HEADER_SIZE, NO_DEADLINE), &header, &error);
    *is_pipe = header.size == PIPE_HEADER_SIZE;
    if (*is_pipe)
        return true;
    /* Without the size of the records, only the file's own says whether it was finished. */
    if (!parse_header(feed_peek(feed, HEADER_SIZE, NO_DEADLINE), &header, &error) ||
        !header.data.size || header.data.offset > LONGEST_FRONT)
        return false;
    struct span front = feed_peek(feed, header.data.offset, NO_DEADLINE);
    return span_slice(front, 0, header.data.offset, &front) && events_lie_in(front, &header);
}

bool read_fed_header(struct perf_data *perf, struct feed *feed, struct file_layout *layout,
                     struct error *error)
{
    if (!read_front(perf, feed->ahead, layout, error))
        return false;
    feed_skip(feed, layout->begin);
    return true;
}

bool read_fed_features(struct perf_data *perf, const struct file_layout *layout,
                       struct error *error)
{
    struct input *input = &perf->recording->input;
    u64 reached = input->feed->position;
    CLEANUP(mapped_close) struct mapped rest = {0};
    if (!input_copy_rest(input, "its feature sections are large", &rest, error))
        return false;
    if (reached < layout->end)
        note_cut(perf, reached, layout->end);
    else
        read_features(perf, rest.bytes, reached, reached, layout->features);
    return true;
}
