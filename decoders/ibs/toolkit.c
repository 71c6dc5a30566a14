/* Dumps of the AMD IBS Toolkit's ibs_monitor: a text header, then records of one size. */
#include "base/cursor.h"
#include "base/text.h"
#include "decoders/ibs/containers.h"
#include "decoders/ibs/registers.h"

enum {
    MAX_HEADER = 64 << 10,
    TASK_BYTES = 16, /* tid, pid, CPU and the kernel flag close each record */
};

static const struct layout {
    const char *title;
    size_t count;
    enum ibs_register order[11];
} layouts[IBS_TYPE_COUNT] = {
    {"IBS Fetch Sample File",
     6,
     {REG_FETCH_CTL, REG_FETCH_EXTENDED, REG_FETCH_LINEAR, REG_FETCH_PHYSICAL, REG_TSC, REG_CR3}},
    {"IBS Op Sample File",
     11,
     {REG_OP_CTL, REG_OP_RIP, REG_OP_DATA, REG_OP_DATA2, REG_OP_DATA3, REG_OP_DATA4,
      REG_DATA_LINEAR, REG_DATA_PHYSICAL, REG_BRANCH_TARGET, REG_TSC, REG_CR3}},
};

/* The header's flags, and the trait that each gives or takes away. */
static const struct {
    const char *key;
    u64 trait;
} flags[] = {
    {"IbsOpBrnResync", MODEL_RESYNC},
    {"IbsOpMispReturn", MODEL_MISPREDICTED_RETURN},
    {"BrnTrgt", CAP_BRANCH_TARGET},
    {"OpCntExt", CAP_LONG_PERIOD},
    {"RipInvalidChk", CAP_RIP_CHECK},
    {"OpBrnFuse", CAP_FUSED_BRANCH},
    {"IbsOpData4", CAP_OP_DATA4},
    {"Microcode", MODEL_MICROCODE},
    {"IbsDcLdBnkCon", MODEL_LOAD_BANKS},
    {"IbsDcStBnkCon", MODEL_STORE_BANKS},
    {"IbsDcStToLdFwd", MODEL_FORWARDING},
    {"IbsDcStToLdCan", MODEL_FORWARDING_CANCELLED},
    {"IbsData3_20_31_48_63", MODEL_WIDE_DATA3},
    {"IbsFetchCtlExtd", CAP_FETCH_EXTENDED},
};

struct header {
    struct ibs_cpu cpu;
    u64 given, denied; /* traits */
    u64 version;
};

struct toolkit {
    struct source source;
    const struct mapped *file;
    enum ibs_type type;
    u64 traits;
    u32 absent; /* registers that this processor lacks, which are stored as 0 */
    u32 event;
    size_t start, record_size, record_count, chunk_records;
};

static const struct note_kind cut_record = {"ibs_cut_record", SEVERITY_DAMAGE,
                                            "the file ends inside a record", NULL};
static const struct note_kind invalid_record = {
    "ibs_invalid_record", SEVERITY_DAMAGE, "records left out because they hold no valid IBS sample",
    NULL};

bool toolkit_probe(struct span bytes)
{
    return span_starts_with(bytes, layouts[IBS_OP].title) ||
           span_starts_with(bytes, layouts[IBS_FETCH].title);
}

static void read_header_line(struct span line, struct header *header)
{
    struct span key = span_trim(span_next_word(&line, ":"));
    u64 value;
    if (!parse_u64(span_trim(span_next_word(&line, ":")), 0, &value))
        return;
    if (span_equals(key, "AMD Processor Family"))
        header->cpu.family = (u32)value;
    else if (span_equals(key, "AMD Processor Model"))
        header->cpu.model = (u32)value;
    else if (span_equals(key, "IBS Op Structure Version") ||
             span_equals(key, "IBS Fetch Structure Version"))
        header->version = value;
    else if (span_equals(key, "IBSOpData2_4_5") && !value)
        header->given |= MODEL_ONE_NODE | MODEL_NO_LINE_STATE;
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
        if (span_equals(key, flags[i].key))
            *(value ? &header->given : &header->denied) |= flags[i].trait;
}

static bool read_header(struct span bytes, struct header *header, size_t *size, struct error *error)
{
    static const char rule[] = "\n=============================================\n";
    size_t searched = MIN(bytes.size, MAX_HEADER);
    const u8 *end = memmem(bytes.data, searched, rule, strlen(rule));
    if (!end)
        return fail(error, "offset 0x%zx: the IBS Toolkit header has not ended with a line of '='",
                    searched);
    *size = (size_t)(end - bytes.data) + strlen(rule);
    struct text text;
    text_open(&text, (struct span){bytes.data, *size});
    for (struct span line; text_next_line(&text, &line);)
        read_header_line(line, header);
    text_close(&text);
    if (header->version != 1)
        return fail(
            error, "offset 0x0: IBS Toolkit structure version %" PRIu64 " is not supported, only 1",
            header->version);
    return true;
}

/* Returns what follows the registers. */
static const u8 *read_record(const struct toolkit *dump, size_t offset, struct ibs_record *record)
{
    const struct layout *layout = &layouts[dump->type];
    const u8 *at = dump->file->bytes.data + offset;
    ibs_begin(record, dump->type, dump->traits);
    for (size_t i = 0; i < layout->count; i++, at += 8)
        ibs_set(record, layout->order[i], load_u64(at, false));
    record->present &= ~dump->absent;
    return at;
}

static u64 first_moment(const struct source *source, size_t chunk)
{
    const struct toolkit *dump = CONTAINER_OF(source, const struct toolkit, source);
    return dump->start + MIN(chunk * dump->chunk_records, dump->record_count) * dump->record_size;
}

static void decode(struct source *source, size_t chunk, struct sink *sink)
{
    const struct toolkit *dump = CONTAINER_OF(source, struct toolkit, source);
    size_t begin = first_moment(source, chunk), end = first_moment(source, chunk + 1);
    struct ibs_record record = {0};
    struct sample sample = {.kind = KIND_SAMPLE, .event = dump->event};
    for (size_t offset = begin; offset < end; offset += dump->record_size) {
        const u8 *task = read_record(dump, offset, &record);
        u32 in_kernel = load_u32(task + 12, false);
        if (!ibs_is_valid(&record) || in_kernel > 1) {
            note(&sink->notes, &invalid_record, 1, offset);
            continue;
        }
        sample.has = HAS_EVENT | HAS_TID | HAS_PID | HAS_CPU;
        sample.moment = offset;
        sample.tid = (i32)load_u32(task, false);
        sample.pid = (i32)load_u32(task + 4, false);
        sample.cpu = (i32)load_u32(task + 8, false);
        sample.mode = in_kernel ? MODE_KERNEL : MODE_USER;
        if (ibs_decode(&record, &sample, offset, &sink->notes))
            deliver(sink, &sample);
    }
    mapped_release_behind(dump->file, begin, end);
}

static void close_dump(struct source *source)
{
    free(CONTAINER_OF(source, struct toolkit, source));
}

static u32 absent_registers(u64 traits)
{
    return (traits & CAP_BRANCH_TARGET ? 0 : 1U << REG_BRANCH_TARGET) |
           (traits & CAP_OP_DATA4 ? 0 : 1U << REG_OP_DATA4) |
           (traits & CAP_FETCH_EXTENDED ? 0 : 1U << REG_FETCH_EXTENDED);
}

bool toolkit_open(struct recording *recording, const struct settings *settings, struct error *error)
{
    struct span bytes = recording->input.content.bytes;
    struct header header = {.version = 1};
    struct toolkit *dump = NEW(struct toolkit);
    dump->source =
        (struct source){.decode = decode, .first_moment = first_moment, .close = close_dump};
    vec_push(&recording->sources, &dump->source);
    dump->file = &recording->input.content;
    dump->type = span_starts_with(bytes, layouts[IBS_OP].title) ? IBS_OP : IBS_FETCH;
    fact_text(recording, "container", "AMD IBS Toolkit");
    if (!read_header(bytes, &header, &dump->start, error) ||
        !ibs_cpu_settle(&header.cpu, recording, settings, error) ||
        !recording_add_event(recording, ibs_event_name(dump->type), NULL, &dump->event, error))
        return false;

    /* The Toolkit's driver clears the bits that erratum 718 leaves set. */
    dump->traits = (ibs_cpu_traits(header.cpu) | header.given | CAP_COUNTS_OPS) &
                   ~(header.denied | ERRATUM_718);
    dump->absent = absent_registers(dump->traits);
    dump->record_size = layouts[dump->type].count * 8 + TASK_BYTES;
    dump->record_count = (bytes.size - dump->start) / dump->record_size;
    dump->chunk_records = IBS_CHUNK_BYTES / dump->record_size;
    dump->source.chunk_count = (dump->record_count + dump->chunk_records - 1) / dump->chunk_records;
    size_t end = first_moment(&dump->source, dump->source.chunk_count);
    if (end < bytes.size)
        note(&recording->notes, &cut_record, 0, end);
    if (dump->record_count) {
        struct ibs_record first = {0};
        read_record(dump, dump->start, &first);
        ibs_announce(&first, recording, dump->event);
    }
    recording->offers |=
        HAS_EVENT | HAS_TID | HAS_PID | HAS_CPU | HAS_PERIOD | ibs_offers(dump->type);
    return true;
}
