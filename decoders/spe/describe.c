#include "decoders/spe/describe.h"

static const char *const event_names[64] = {
    "exception",     "retired",    "l1d_access",         "l1d_refill",        "tlb_access",
    "tlb_walk",      "not_taken",  "mispredicted",       "llc_access",        "llc_miss",
    "remote",        "misaligned", [16] = "transaction", "partial_predicate", "empty_predicate",
    "l2d_access",    "l2d_miss",   "modified",           "recently_fetched",  "snooped",
    "streaming_sve", "sme",
};

enum {
    EVENT_NAME_ROOM = 8
};

/* An event that has no name goes by its bit, in `room`. */
static struct span event_name(unsigned bit, char room[EVENT_NAME_ROOM])
{
    if (event_names[bit])
        return span_of(event_names[bit]);
    char text[EVENT_NAME_ROOM + DIGITS_ROOM];
    size_t size = (size_t)(write_decimal(write_literal(text, "bit"), bit) - text);
    return (struct span){memcpy(room, text, size), size};
}

void put_event_names(struct buffer *out, u64 events)
{
    char room[EVENT_NAME_ROOM];
    for (u64 left = events; left; left &= left - 1) {
        struct span name = event_name((unsigned)__builtin_ctzll(left), room);
        put_text(out, left == events ? "" : ",");
        put_bytes(out, name.data, name.size);
    }
}

static void describe_events(u64 events, struct field_sink *sink)
{
    char room[EVENT_NAME_ROOM];
    field_list(sink, "events");
    for (; events; events &= events - 1)
        field_span(sink, NULL, event_name((unsigned)__builtin_ctzll(events), room));
    field_end(sink);
}

static void field_flag(struct field_sink *sink, const char *name, bool is_set)
{
    if (is_set)
        field_number(sink, name, 1);
}

/* NULL for an access that is ordered, or of a kind that is not known. */
static const char *access_subclass(u64 payload)
{
    static const struct {
        u8 mask, value;
        const char *name;
    } subclasses[] = {
        {0xfe, 0x00, "general"},
        {0xfe, 0x04, "simd"},
        {0xfe, 0x10, "unspecified"},
        {0xfe, 0x14, "tag"},
        {0xfe, 0x20, "copy"},
        {0xff, 0x25, "set"},
        {0xfe, 0x30, "system_register"},
        {0x0a, 0x08, "sve"},
        {0xfa, 0x40, "guarded_stack"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(subclasses); i++)
        if ((payload & subclasses[i].mask) == subclasses[i].value)
            return subclasses[i].name;
    return NULL;
}

static void describe_operation(enum operation_class class, u64 payload, struct field_sink *sink)
{
    static const char *const roles[] = {[ROLE_CALL] = "call", "return", "jump"};
    if (class == CLASS_ACCESS) {
        u64 ordering = access_is_ordered(payload) ? payload : 0;
        field_text(sink, "operation", payload & ACCESS_STORES ? "store" : "load");
        field_text(sink, "subclass", access_subclass(payload));
        field_flag(sink, "atomic", ordering & ACCESS_ATOMIC);
        field_flag(sink, "exclusive", ordering & ACCESS_EXCLUSIVE);
        field_flag(sink, "acquire_release", ordering & ACCESS_ACQUIRE_RELEASE);
    } else if (class == CLASS_BRANCH) {
        field_text(sink, "operation", "branch");
        field_text(sink, "subclass", roles[branch_role(payload)]);
        field_flag(sink, "conditional", payload & BRANCH_IS_CONDITIONAL);
        field_flag(sink, "indirect", payload & BRANCH_IS_INDIRECT);
        field_flag(sink, "guarded_stack", payload & BRANCH_GUARDS_STACK);
    } else if (class == CLASS_OTHER) {
        field_text(sink, "operation", "other");
        field_text(sink, "subclass", (payload & 0x89) == 8 ? "sve" : NULL);
        field_flag(sink, "conditional", payload == 1);
    }
}

static const char *const packet_names[PACKET_KINDS] = {
    [PACKET_BAD] = "bad",
    [PACKET_PAD] = "pad",
    [PACKET_OTHER_ADDRESS] = "address",
    [PACKET_OTHER_COUNTER] = "counter",
    [PACKET_OTHER_CONTEXT] = "context",
    [PACKET_PC] = "pc",
    [PACKET_TARGET] = "target",
    [PACKET_DATA_ADDRESS] = "data_address",
    [PACKET_PHYSICAL_ADDRESS] = "physical_address",
    [PACKET_PREVIOUS_TARGET] = "previous_target",
    [PACKET_TOTAL_LATENCY] = "total_latency",
    [PACKET_ISSUE_LATENCY] = "issue_latency",
    [PACKET_TRANSLATION_LATENCY] = "translation_latency",
    [PACKET_CONTEXT_EL1] = "context_el1",
    [PACKET_CONTEXT_EL2] = "context_el2",
    [PACKET_OPERATION] = "operation",
    [PACKET_EVENTS] = "events",
    [PACKET_DATA_SOURCE] = "data_source",
    [PACKET_END] = "end",
    [PACKET_TIMESTAMP] = "timestamp",
};

const char *packet_name(enum packet_kind kind)
{
    return packet_names[kind];
}

/* A packet's main value, which goes by `name` unless it has names of its own. */
static void describe_value(const struct packet *packet, const char *name, struct field_sink *sink)
{
    switch (packet->kind) {
    case PACKET_PC:
    case PACKET_TARGET:
    case PACKET_PREVIOUS_TARGET:
        field_hex(sink, name, code_address(packet->payload));
        break;
    case PACKET_DATA_ADDRESS:
        field_hex(sink, name, data_address(packet->payload));
        break;
    case PACKET_PHYSICAL_ADDRESS:
        field_hex(sink, name, physical_address(packet->payload));
        break;
    case PACKET_OPERATION:
        describe_operation(packet->index, packet->payload, sink);
        break;
    case PACKET_EVENTS:
        describe_events(packet->payload, sink);
        break;
    default:
        field_number(sink, name, packet->payload);
    }
}

void describe_packet(const struct packet *packet, struct field_sink *sink)
{
    enum packet_kind kind = packet->kind;
    bool is_code = kind == PACKET_PC || kind == PACKET_TARGET || kind == PACKET_PREVIOUS_TARGET;
    bool is_other = kind >= PACKET_OTHER_ADDRESS && kind <= PACKET_OTHER_CONTEXT;
    if (is_other)
        field_number(sink, "index", packet->index);
    else if (kind >= PACKET_PC && kind != PACKET_END)
        describe_value(packet, kind <= PACKET_PREVIOUS_TARGET ? "address" : "value", sink);
    if (is_code) {
        field_number(sink, "el", exception_level(packet->payload));
        field_number(sink, "ns", is_non_secure(packet->payload));
    } else if (is_other || kind == PACKET_DATA_ADDRESS || kind == PACKET_PHYSICAL_ADDRESS ||
               kind == PACKET_OPERATION || kind == PACKET_EVENTS) {
        field_hex(sink, "payload", packet->payload);
    }
}

void describe_record(const void *data, struct field_sink *sink)
{
    static const enum packet_kind order[] = {
        PACKET_OPERATION,           PACKET_EVENTS,
        PACKET_TOTAL_LATENCY,       PACKET_ISSUE_LATENCY,
        PACKET_TRANSLATION_LATENCY, PACKET_TARGET,
        PACKET_PREVIOUS_TARGET,     PACKET_DATA_ADDRESS,
        PACKET_PHYSICAL_ADDRESS,    PACKET_DATA_SOURCE,
        PACKET_CONTEXT_EL1,         PACKET_CONTEXT_EL2,
        PACKET_TIMESTAMP,
    };
    const struct described_record *described = data;
    const struct spe_record *record = &described->record;
    for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
        enum packet_kind kind = order[i];
        if (record_has(record, kind))
            describe_value(
                &(struct packet){kind, 0, record->operation_class, record->payloads[kind]},
                packet_names[kind], sink);
        if (kind == PACKET_DATA_SOURCE)
            field_text(sink, "data_from", origin_name_of(record, described->core));
    }
    field_number(sink, "el", exception_level(record->payloads[PACKET_PC]));
    field_flag(sink, "secure", !is_non_secure(record->payloads[PACKET_PC]));
}

void describe_as_perf(const void *data, struct field_sink *sink)
{
    const struct described_record *described = data;
    const struct spe_record *record = &described->record;
    if (record_has(record, PACKET_TOTAL_LATENCY))
        field_number(sink, "weight", record->payloads[PACKET_TOTAL_LATENCY]);
    if (record_is(record, CLASS_ACCESS))
        field_hex(sink, "data_src", perf_data_source_of(record, described->core));
    if (record_has(record, PACKET_PHYSICAL_ADDRESS))
        field_hex(sink, "phys_addr", physical_address(record->payloads[PACKET_PHYSICAL_ADDRESS]));
}
