#include "decoders/spe/reader.h"

enum {
    MAX_RECORD = 2048, /* the most that the architecture lets a core declare */
    LOOKAHEAD = 3 * MAX_RECORD,
    THREAD_LIMIT = 1 << 22, /* Linux's */
    UNIQUE_PACKETS = (1 << PACKET_KINDS) - (1 << PACKET_PC),
};

enum shape {
    WHOLE,
    CUT,
    CUT_BY_LOSS,
    HAS_BAD_BYTE,
    LACKS_PC,
};

static const struct note_kind damage_notes[] = {
    [CUT] = {"spe_cut_records", SEVERITY_DAMAGE, "Arm SPE records that are cut short, skipped"},
    [CUT_BY_LOSS] = {"spe_partial_records", SEVERITY_WARNING,
                     "Arm SPE records that were cut where data was lost, skipped"},
    [HAS_BAD_BYTE] = {"spe_bad_records", SEVERITY_DAMAGE,
                      "Arm SPE records with a byte that starts no packet, skipped"},
    [LACKS_PC] = {"spe_records_without_pc", SEVERITY_DAMAGE,
                  "Arm SPE records that have no instruction address, skipped"},
};
static const struct note_kind skipped_note = {"spe_skipped_bytes", SEVERITY_WARNING,
                                              "Arm SPE bytes that belong to no whole record"};

void reader_start(struct reader *reader, const struct trace *trace, const struct run *run,
                  u64 start, u64 limit, struct notes *notes)
{
    reader->at = reader->end = reader->window;
    reader->trace = trace;
    reader->run = run;
    reader->loaded = start;
    reader->limit = limit;
    reader->notes = notes;
    reader->damaged = 0;
}

static void refill(struct reader *reader)
{
    size_t kept = (size_t)(reader->end - reader->at);
    size_t added = MIN(READER_WINDOW - kept, reader->limit - reader->loaded);
    memmove(reader->window, reader->at, kept);
    trace_copy(reader->trace, reader->loaded, added, reader->window + kept);
    memset(reader->window + kept + added, 0, PACKET_ROOM);
    reader->loaded += added;
    reader->at = reader->window;
    reader->end = reader->window + kept + added;
}

/* Loads enough to judge a record by those after it. False at the limit. */
static ALWAYS_INLINE bool look_ahead(struct reader *reader)
{
    if (UNLIKELY(reader->end - reader->at < LOOKAHEAD) && reader->loaded < reader->limit)
        refill(reader);
    return reader->at < reader->end;
}

static ALWAYS_INLINE const u8 *skip_zeros(const u8 *at, const u8 *end)
{
    for (; at < end; at += 8) {
        u64 word = load_u64(at, false);
        if (word) {
            at += __builtin_ctzll(word) / 8;
            break;
        }
    }
    return MIN(at, end);
}

static ALWAYS_INLINE bool skip_padding(struct reader *reader)
{
    while (look_ahead(reader)) {
        if (!*reader->at)
            reader->at = skip_zeros(reader->at, reader->end);
        else if (UNLIKELY(packet_kinds[*reader->at] == PACKET_EXTENDED) && !reader->at[1] &&
                 reader->at + 1 < reader->end)
            reader->at += 2;
        else
            return true;
    }
    return false;
}

/* Leaves `*cursor` behind the record, or at what is wrong with it. */
static ALWAYS_INLINE enum shape parse_record(const u8 **cursor, const u8 *end,
                                             struct spe_record *record)
{
    const u8 *at = *cursor;
    end = end - at > MAX_RECORD ? at + MAX_RECORD : end;
    enum shape shape = CUT;
    u32 present = 0;
    while (at < end) {
        if (!*at) {
            at = skip_zeros(at, end);
            continue;
        }
        struct packet packet = parse_packet(at);
        u32 bit = 1U << packet.kind;
        if (UNLIKELY(packet.kind == PACKET_BAD || (present & bit & UNIQUE_PACKETS))) {
            shape = packet.kind == PACKET_BAD ? HAS_BAD_BYTE : CUT;
            break;
        }
        present |= bit;
        record->payloads[packet.kind] = packet.payload;
        if (packet.kind == PACKET_OPERATION)
            record->operation_class = packet.index;
        at += packet.size;
        if (packet.kind >= PACKET_END) {
            shape = at > end ? CUT : present >> PACKET_PC & 1 ? WHOLE : LACKS_PC;
            break;
        }
    }
    record->present = present;
    *cursor = MIN(at, end);
    return shape;
}

static bool passes_record(const u8 **at, const u8 *end, struct spe_record *record)
{
    return parse_record(at, end, record) == WHOLE;
}

/* Every record that Linux gets from a core has all these traits. */
enum {
    USUAL_TRAITS = 7
};

static unsigned traits_of(const struct spe_record *record)
{
    return (record_has(record, PACKET_OPERATION) ? 1U : 0) |
           (record_has(record, PACKET_EVENTS) ? 2U : 0) |
           (is_non_secure(record->payloads[PACKET_PC]) ? 4U : 0);
}

/*
 * The end of the record whose PC packet is here, or NULL. A payload byte can pass for that packet's
 * header, so the record must be a usual one, or else be unusual in the same way as the next.
 */
static const u8 *end_of_sure_record(const struct reader *reader, const u8 *at)
{
    struct spe_record record;
    if (*at != PC_HEADER || !passes_record(&at, reader->end, &record))
        return NULL;
    unsigned traits = traits_of(&record);
    const u8 *next = at;
    bool is_sure = traits == USUAL_TRAITS ||
                   (passes_record(&next, reader->end, &record) && traits_of(&record) == traits);
    return is_sure ? at : NULL;
}

/* It is non-secure, and has no other bit but the exception level. */
static bool is_usual_top_of_pc(u64 byte)
{
    return (byte & 0x9f) == 0x80;
}

static ALWAYS_INLINE bool is_plausible(const struct spe_record *record)
{
    u64 threads = record_get(record, PACKET_CONTEXT_EL1) | record_get(record, PACKET_CONTEXT_EL2);
    return traits_of(record) == USUAL_TRAITS && threads < THREAD_LIMIT &&
           is_usual_top_of_pc(record->payloads[PACKET_PC] >> ADDRESS_BITS);
}

static bool starts_plausible_record(const u8 *at, const u8 *end)
{
    struct spe_record record;
    return passes_record(&at, end, &record) && is_plausible(&record);
}

/*
 * A record that is cut within a packet takes the start of the next record for its payload. It may
 * even fall into step with that record and share its end, and then only its values give it away.
 */
static bool runs_into_next(const struct reader *reader, const struct spe_record *record,
                           const u8 *after)
{
    for (const u8 *at = reader->at + 1; at < after; at++) {
        const u8 *end = end_of_sure_record(reader, at);
        if (end && end > after)
            return true;
        if (end == after && !is_plausible(record) && starts_plausible_record(at, after))
            return true;
    }
    return false;
}

/* For a record that looks whole. What follows it is nearly always another PC. A byte of an
 * address can equal that packet's header, so its last byte has to fit too. */
static ALWAYS_INLINE enum shape check_end(const struct reader *reader,
                                          const struct spe_record *record, const u8 *after)
{
    const u8 *next = skip_zeros(after, reader->end);
    if (LIKELY(*next == PC_HEADER && is_usual_top_of_pc(next[8]) && is_plausible(record)))
        return WHOLE;
    if (next == reader->end && reader->loaded == reader->run->end && reader->run->ends_in_cut)
        return CUT_BY_LOSS;
    return runs_into_next(reader, record, after) ? CUT : WHOLE;
}

/* Cores write the PC first. */
static void find_next_record(struct reader *reader)
{
    do
        reader->at++;
    while (look_ahead(reader) && !end_of_sure_record(reader, reader->at));
}

static void skip_damage(struct reader *reader, enum shape shape, const u8 *fault)
{
    u64 start = reader_position(reader), fault_position = start + (u64)(fault - reader->at);
    find_next_record(reader);
    u64 resumed = reader_position(reader);
    /* The bad byte was in the next record's PC, and so was no header at all. */
    if (shape == HAS_BAD_BYTE && resumed < fault_position)
        shape = CUT;
    if (shape == CUT && resumed == reader->run->end && reader->run->ends_in_loss)
        shape = CUT_BY_LOSS;
    reader->damaged++;
    if (!reader->notes)
        return;
    u64 offset = trace_file_offset(reader->trace, shape == HAS_BAD_BYTE ? fault_position : start);
    note(reader->notes, &damage_notes[shape], 1, offset);
    note(reader->notes, &skipped_note, resumed - start, trace_file_offset(reader->trace, start));
}

bool read_record(struct reader *reader, struct spe_record *record)
{
    while (skip_padding(reader)) {
        const u8 *after = reader->at;
        enum shape shape = parse_record(&after, reader->end, record);
        if (LIKELY(shape == WHOLE))
            shape = check_end(reader, record, after);
        if (LIKELY(shape == WHOLE)) {
            reader->at = after;
            return true;
        }
        skip_damage(reader, shape, after);
    }
    return false;
}
