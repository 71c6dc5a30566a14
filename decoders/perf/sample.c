#include "decoders/perf/sample.h"

enum {
    BRANCH_ENTRY_SIZE = 24,
    REGISTERS_64_BIT = 2,
    LEADING_FIELDS = SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_ADDR |
                     SAMPLE_ID | SAMPLE_STREAM_ID | SAMPLE_CPU | SAMPLE_PERIOD, /* a word each */
    MAX_DEFERRED_FRAMES = 510 /* what a 64-bit kernel keeps, whatever the event's own limit */
};

#define DEFERRED_MARKER ((u64)-640)
#define USER_MARKER ((u64)-512)

struct parser {
    const struct perf_data *perf;
    const struct perf_event *event;
    struct cursor cursor;
    u64 wanted;
    enum sample_fit fit;
    bool empty_stack_has_index;
    bool met_empty_stack;
    bool is_unchecked; /* words are known to be there, and little-endian */
    struct parsed_sample *out;
};

/* Whether the field comes next. After any trouble, none does. */
static ALWAYS_INLINE bool begin_field(struct parser *parser, u64 field)
{
    if (!(parser->wanted & field))
        return false;
    if (LIKELY(parser->cursor.left))
        return true;
    parser->fit = SAMPLE_LACKS_FIELDS;
    parser->wanted = 0;
    return false;
}

/* Whether it was all there. */
static ALWAYS_INLINE bool end_field(struct parser *parser, u64 field)
{
    if (UNLIKELY(parser->cursor.overrun)) {
        parser->fit = SAMPLE_IS_CUT;
        parser->wanted = 0;
        return false;
    }
    parser->out->fields.present |= parser->wanted & field;
    return true;
}

static ALWAYS_INLINE bool take_unchecked_word(struct parser *parser, u64 field, u64 *value)
{
    if (!(parser->wanted & field))
        return false;
    *value = load_u64(parser->cursor.at, false);
    parser->cursor.at += 8;
    parser->cursor.left -= 8;
    return true;
}

static ALWAYS_INLINE bool take_word(struct parser *parser, u64 field, u64 *value)
{
    if (parser->is_unchecked)
        return take_unchecked_word(parser, field, value);
    if (!begin_field(parser, field))
        return false;
    *value = cursor_u64(&parser->cursor);
    return end_field(parser, field);
}

static ALWAYS_INLINE bool take_halves(struct parser *parser, u64 field, i32 *first, i32 *second)
{
    u64 word;
    if (!take_word(parser, field, &word))
        return false;
    *first = (i32)(parser->cursor.big_endian ? word >> 32 : word);
    *second = (i32)(parser->cursor.big_endian ? word : word >> 32);
    return true;
}

static u64 *copy_words(struct parser *parser, struct span bytes)
{
    struct scratch *scratch = &parser->out->scratch;
    u64 *words = scratch->words + scratch->used;
    for (size_t i = 0; i < bytes.size / 8; i++)
        words[i] = load_u64(bytes.data + 8 * i, parser->cursor.big_endian);
    scratch->used += bytes.size / 8;
    return words;
}

static const u64 *native_words(struct parser *parser, struct span bytes)
{
    if (parser->cursor.big_endian == HOST_IS_BIG_ENDIAN && (uintptr_t)bytes.data % 8 == 0)
        return (const void *)bytes.data;
    return copy_words(parser, bytes);
}

static ALWAYS_INLINE void take_leading_words(struct parser *parser)
{
    struct sample *sample = &parser->out->sample;
    struct perf_fields *fields = &parser->out->fields;
    u32 has = HAS_EVENT | HAS_DETAILS |
              (fields->exact_ip || parser->event->pmu.precise_ip ? HAS_EXACT_IP : 0);
    i32 reserved;
    take_word(parser, SAMPLE_IDENTIFIER, &fields->id);
    has |= take_word(parser, SAMPLE_IP, &sample->ip) ? HAS_IP : 0;
    has |= take_halves(parser, SAMPLE_TID, &sample->pid, &sample->tid) ? HAS_PID | HAS_TID : 0;
    has |= take_word(parser, SAMPLE_TIME, &sample->time) ? HAS_TIME : 0;
    has |= take_word(parser, SAMPLE_ADDR, &sample->address) && sample->address ? HAS_ADDRESS : 0;
    take_word(parser, SAMPLE_ID, &fields->id);
    take_word(parser, SAMPLE_STREAM_ID, &fields->stream_id);
    has |= take_halves(parser, SAMPLE_CPU, &sample->cpu, &reserved) ? HAS_CPU : 0;
    sample->period = parser->event->pmu.period;
    if (take_word(parser, SAMPLE_PERIOD, &sample->period) ||
        (sample->period && !parser->event->pmu.is_frequency))
        has |= HAS_PERIOD;
    sample->has = has;
}

/* A record that has room for all of them needs no check for each. */
static ALWAYS_INLINE void take_leading_fields(struct parser *parser)
{
    if (parser->cursor.big_endian || parser->cursor.left < words_size(LEADING_FIELDS)) {
        take_leading_words(parser);
        return;
    }
    parser->is_unchecked = true;
    take_leading_words(parser);
    parser->is_unchecked = false;
    parser->out->fields.present = parser->wanted & LEADING_FIELDS;
}

static void take_counts(struct parser *parser)
{
    struct cursor *cursor = &parser->cursor;
    u64 format = parser->event->read_format;
    const u8 *start = cursor->at;
    u64 members = format & READ_GROUP ? cursor_u64(cursor) : 1;
    cursor_skip(cursor, words_size(format & (READ_TIME_ENABLED | READ_TIME_RUNNING)));
    cursor_array(cursor, members, 8 + words_size(format & (READ_ID | READ_LOST)));
    parser->out->fields.counts = (struct span){start, (size_t)(cursor->at - start)};
    end_field(parser, SAMPLE_READ);
}

/* A deferred chain ends with a marker and a cookie; its user frames are in a record of their own.
 */
static void join_deferred_chain(struct parser *parser, struct span own, struct call_chain *chain)
{
    struct deferred_key key = {(u32)parser->out->sample.tid, chain->addresses[chain->count - 1]};
    const struct span *found = map_get(&parser->out->nearby.frames, key);
    found = found ? found : map_get(&parser->perf->distant_chains.frames, key);
    parser->out->fields.deferred = key;
    chain->count--;
    parser->out->fields.lacks_deferred_frames = !found;
    if (!found)
        return;
    u64 *joined = copy_words(parser, (struct span){own.data, own.size - 8});
    copy_words(parser, *found);
    joined[chain->count - 1] = USER_MARKER;
    *chain = (struct call_chain){joined, chain->count + (u32)(found->size / 8),
                                 found->size / 8 == MAX_DEFERRED_FRAMES};
}

/* Old kernels had a fixed limit, which counted the markers too: 255 until Linux 3.5, and then 127.
 */
static bool is_full(const struct call_chain *chain, u32 max_stack)
{
    if (!max_stack)
        return chain->count == 127 || chain->count == 255;
    if (chain->count < max_stack)
        return false;
    u32 addresses = 0;
    for (u32 i = 0; i < chain->count; i++)
        addresses += chain->addresses[i] < CHAIN_MARKERS;
    return addresses == max_stack;
}

static void take_call_chain(struct parser *parser)
{
    u64 count = cursor_u64(&parser->cursor);
    struct span bytes = cursor_array(&parser->cursor, count, 8);
    if (!end_field(parser, SAMPLE_CALLCHAIN))
        return;
    struct sample *sample = &parser->out->sample;
    sample->has |= HAS_CHAIN;
    sample->chain = (struct call_chain){native_words(parser, bytes), (u32)count};
    sample->chain.is_full = is_full(&sample->chain, parser->event->max_stack);
    if (count >= 2 && sample->chain.addresses[count - 2] == DEFERRED_MARKER)
        join_deferred_chain(parser, bytes, &sample->chain);
}

static void take_raw(struct parser *parser)
{
    u32 size = cursor_u32(&parser->cursor);
    parser->out->fields.raw = cursor_bytes(&parser->cursor, size);
    end_field(parser, SAMPLE_RAW);
}

static u64 unmirror_branch_flags(u64 word)
{
    static const u8 widths[] = {1, 1, 1, 1, 16, 4, 2, 4, 3, 1};
    u64 flags = 0;
    for (unsigned i = 0, position = 0; i < ARRAY_SIZE(widths); position += widths[i++])
        flags |= bit_field(word, position, widths[i], true) << position;
    return flags;
}

static const struct branch *native_branches(struct parser *parser, struct span bytes)
{
    if (!parser->cursor.big_endian && !HOST_IS_BIG_ENDIAN)
        return (const void *)bytes.data;
    u64 *words = copy_words(parser, bytes);
    /* The flags of 2010 were a plain word, not a bit-field. */
    if (parser->cursor.big_endian && !parser->event->branches_before_raw)
        for (size_t i = 2; i < bytes.size / 8; i += 3)
            words[i] = unmirror_branch_flags(words[i]);
    return (const void *)words;
}

static ALWAYS_INLINE void take_branch_stack(struct parser *parser)
{
    const struct perf_event *event = parser->event;
    struct perf_fields *fields = &parser->out->fields;
    u64 count = cursor_u64(&parser->cursor);
    if (event->branch_filter & BRANCH_FILTER_HW_INDEX) {
        parser->met_empty_stack = !count;
        if (count || parser->empty_stack_has_index) {
            fields->hw_index = cursor_u64(&parser->cursor);
            fields->has_hw_index = !parser->cursor.overrun && fields->hw_index != UINT64_MAX;
        }
    }
    struct span entries = cursor_array(&parser->cursor, count, BRANCH_ENTRY_SIZE);
    struct span counters = cursor_array(&parser->cursor, event->has_counters ? count : 0, 8);
    if (!end_field(parser, SAMPLE_BRANCH_STACK))
        return;
    struct sample *sample = &parser->out->sample;
    sample->has |= HAS_BRANCHES;
    sample->branches = event->stack;
    sample->branches.entries = native_branches(parser, entries);
    sample->branches.count = (u32)count;
    if (counters.size)
        sample->branches.counters = native_words(parser, counters);
}

static void take_registers(struct parser *parser, u64 field, u64 mask, struct registers *registers)
{
    if (!begin_field(parser, field))
        return;
    registers->abi = cursor_u64(&parser->cursor);
    registers->values = cursor_bytes(&parser->cursor, registers->abi ? words_size(mask) : 0);
    /* Later kernels may follow them with vector registers, in a layout that is not settled. */
    if (end_field(parser, field) && registers->abi > REGISTERS_64_BIT) {
        parser->fit = SAMPLE_HAS_NEW_REGISTERS;
        parser->wanted = 0;
    }
}

static void take_user_stack(struct parser *parser)
{
    struct parsed_sample *out = parser->out;
    u64 size = cursor_u64(&parser->cursor);
    struct span stack = cursor_bytes(&parser->cursor, size);
    u64 filled = size ? cursor_u64(&parser->cursor) : 0;
    stack.size = MIN(stack.size, filled);
    out->fields.user_stack = stack;
    const struct registers *registers = &out->fields.user_registers;
    if (!end_field(parser, SAMPLE_STACK_USER) || !(out->fields.present & SAMPLE_REGS_USER) ||
        !registers->abi)
        return;
    out->user_state =
        (struct user_state){registers->abi == REGISTERS_64_BIT, parser->event->user_register_mask,
                            native_words(parser, registers->values), stack};
    out->sample.user_state = &out->user_state;
    out->sample.has |= HAS_USER_STATE;
}

static void take_trailing_fields(struct parser *parser)
{
    const struct perf_event *event = parser->event;
    struct parsed_sample *out = parser->out;
    struct perf_fields *fields = &out->fields;
    take_registers(parser, SAMPLE_REGS_USER, event->user_register_mask, &fields->user_registers);
    if (begin_field(parser, SAMPLE_STACK_USER))
        take_user_stack(parser);
    take_word(parser, SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT, &fields->weight);
    if (take_word(parser, SAMPLE_DATA_SRC, &fields->data_source) &&
        read_memory_access(fields, parser->perf->recording->catalog->revision, &out->memory)) {
        out->sample.memory = &out->memory;
        out->sample.has |= HAS_MEMORY;
    }
    take_word(parser, SAMPLE_TRANSACTION, &fields->transaction);
    take_registers(parser, SAMPLE_REGS_INTR, event->interrupt_register_mask,
                   &fields->interrupt_registers);
    if (take_word(parser, SAMPLE_PHYS_ADDR, &fields->physical_address))
        out->memory.physical_address = fields->physical_address;
    take_word(parser, SAMPLE_CGROUP, &fields->cgroup);
    take_word(parser, SAMPLE_DATA_PAGE_SIZE, &fields->data_page_size);
    take_word(parser, SAMPLE_CODE_PAGE_SIZE, &fields->code_page_size);
    if (begin_field(parser, SAMPLE_AUX)) {
        u64 size = cursor_u64(&parser->cursor);
        fields->aux = cursor_bytes(&parser->cursor, size);
        end_field(parser, SAMPLE_AUX);
    }
}

struct outcome {
    enum sample_fit fit;
    bool met_empty_stack, is_exact;
};

static ALWAYS_INLINE struct outcome parse(const struct perf_data *perf,
                                          const struct perf_event *event,
                                          const struct record *record, struct parsed_sample *out,
                                          bool empty_stack_has_index)
{
    struct parser parser = {perf,
                            event,
                            perf_cursor(perf, record->body),
                            event->readable_fields,
                            SAMPLE_FITS,
                            empty_stack_has_index,
                            .out = out};
    out->scratch.used = 0;
    out->fields.present = 0;
    out->fields.has_hw_index = out->fields.lacks_deferred_frames = false;
    take_leading_fields(&parser);
    if (begin_field(&parser, SAMPLE_READ))
        take_counts(&parser);
    if (begin_field(&parser, SAMPLE_CALLCHAIN))
        take_call_chain(&parser);
    if (!event->branches_before_raw && begin_field(&parser, SAMPLE_RAW))
        take_raw(&parser);
    if (begin_field(&parser, SAMPLE_BRANCH_STACK))
        take_branch_stack(&parser);
    if (event->branches_before_raw && begin_field(&parser, SAMPLE_RAW))
        take_raw(&parser);
    if ((parser.wanted & ~(u64)SAMPLE_IDENTIFIER) >= SAMPLE_REGS_USER)
        take_trailing_fields(&parser);
    return (struct outcome){parser.fit, parser.met_empty_stack,
                            parser.fit == SAMPLE_FITS && !parser.cursor.left};
}

/* A driver's empty stack has an index, but the kernel's "no stack" has none. Only size tells. */
__attribute__((noinline)) static enum sample_fit
parse_without_index(const struct perf_data *perf, const struct perf_event *event,
                    const struct record *record, struct parsed_sample *parsed, struct outcome first)
{
    struct outcome second = parse(perf, event, record, parsed, false);
    if (first.fit != SAMPLE_FITS || second.is_exact)
        return second.fit;
    return parse(perf, event, record, parsed, true).fit;
}

/* Flat, so that the parser stays in registers. */
__attribute__((flatten)) enum sample_fit parse_sample(const struct perf_data *perf,
                                                      const struct perf_event *event,
                                                      const struct record *record,
                                                      struct parsed_sample *parsed)
{
    parsed->fields.event = event;
    parsed->fields.big_endian = perf->big_endian;
    parsed->fields.exact_ip = record->misc & MISC_EXACT_IP;
    parsed->fields.raw_is_claimed = false;
    parsed->fields.raw = (struct span){0};
    struct sample *sample = &parsed->sample;
    sample->kind = KIND_SAMPLE;
    sample->mode = record_mode(record);
    sample->event = event->pmu.event;
    sample->source = "perf";
    sample->details = (struct details){NULL, describe_sample, &parsed->fields};

    struct outcome first = parse(perf, event, record, parsed, true);
    if (LIKELY(!first.met_empty_stack) || first.is_exact)
        return first.fit;
    return parse_without_index(perf, event, record, parsed, first);
}

bool has_simple_samples(const struct perf_data *perf, const struct perf_event *event)
{
    return !(event->readable_fields & ~(u64)(LEADING_FIELDS | SAMPLE_BRANCH_STACK)) &&
           !event->has_counters && !perf->big_endian && !HOST_IS_BIG_ENDIAN;
}

bool parse_alike(struct span body, struct parsed_sample *parsed)
{
    const struct perf_event *event = parsed->fields.event;
    struct sample *sample = &parsed->sample;
    struct parser parser = {.event = event,
                            .cursor = {body.data, body.size},
                            event->readable_fields,
                            .is_unchecked = true,
                            .out = parsed};
    take_leading_words(&parser);
    u64 count;
    if (!take_unchecked_word(&parser, SAMPLE_BRANCH_STACK, &count))
        return true;
    /* An empty stack may lack its index. */
    if (count != sample->branches.count || !count)
        return false;
    if (event->branch_filter & BRANCH_FILTER_HW_INDEX) {
        take_unchecked_word(&parser, SAMPLE_BRANCH_STACK, &parsed->fields.hw_index);
        parsed->fields.has_hw_index = parsed->fields.hw_index != UINT64_MAX;
    }
    sample->has |= HAS_BRANCHES;
    sample->branches.entries = (const void *)parser.cursor.at;
    return true;
}

u32 offers_of(const struct perf_event *event)
{
    static const struct {
        u64 field;
        u32 has;
    } offers[] = {
        {SAMPLE_IP, HAS_IP},
        {SAMPLE_TID, HAS_PID | HAS_TID},
        {SAMPLE_TIME, HAS_TIME},
        {SAMPLE_ADDR, HAS_ADDRESS},
        {SAMPLE_CPU, HAS_CPU},
        {SAMPLE_CALLCHAIN, HAS_CHAIN},
        {SAMPLE_BRANCH_STACK, HAS_BRANCHES},
        {SAMPLE_STACK_USER, HAS_USER_STATE},
        {SAMPLE_DATA_SRC, HAS_MEMORY},
    };
    u32 has = HAS_EVENT | HAS_DETAILS | HAS_PERIOD;
    for (size_t i = 0; i < ARRAY_SIZE(offers); i++)
        has |= event->readable_fields & offers[i].field ? offers[i].has : 0;
    return has;
}
