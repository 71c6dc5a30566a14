/* The fields that decoders describe by name: memory accesses, and a tracepoint's arguments. */
#include "base/escape.h"
#include "script/printer.h"

struct collector {
    struct field_sink sink;
    struct sample_details details;
};

static void collect(struct field_sink *sink, const struct field *field)
{
    struct sample_details *details = &CONTAINER_OF(sink, struct collector, sink)->details;
    const struct {
        const char *name;
        u64 *value;
    } wanted[] = {
        {"data_src", &details->data_source},          {"weight", &details->weight},
        {"weight2", &details->instruction_latency},   {"weight3", &details->retire_latency},
        {"phys_addr", &details->physical_address},    {"data_page_size", &details->data_page_size},
        {"code_page_size", &details->code_page_size}, {"lost", &details->lost},
        {"other_pid", &details->other_pid},           {"other_tid", &details->other_tid},
        {"preempted", &details->preempted},
    };
    if (!field->name)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        if (*field->name == *wanted[i].name && !strcmp(field->name, wanted[i].name))
            *wanted[i].value = field->number;
    details->has_id |= !strcmp(field->name, "id");
    details->has_other |= !strcmp(field->name, "other_pid");
    details->switches_out |= !strcmp(field->name, "direction") && span_equals(field->bytes, "out");
}

struct sample_details details_of(const struct sample *sample)
{
    struct collector collector = {{collect}};
    if (sample->has & HAS_DETAILS)
        sample->details.describe(sample->details.data, &collector.sink);
    return collector.details;
}

/* `names` has one for each bit, or NULL, up to `count`. False if no named bit is set. */
static bool put_alternatives(struct buffer *out, u64 bits, const char *const *names, size_t count)
{
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        if ((bits & BIT(i)) && names[i]) {
            put_text(out, any ? " or " : "");
            put_text(out, names[i]);
            any = true;
        }
    }
    return any;
}

/* A level is given by a number or, by older kernels, by a set of bits. */
static void put_level(struct buffer *out, u64 source)
{
    static const char *const numbered[16] = {NULL,
                                             "L1",
                                             "L2",
                                             "L3",
                                             "L4",
                                             "L2 MHB",
                                             "Memory-side Cache",
                                             "Unknown level 7",
                                             "Uncached",
                                             "CXL",
                                             "I/O",
                                             "Any cache",
                                             "LFB/MAB",
                                             "RAM",
                                             "PMEM"};
    static const char *const flagged[] = {NULL,
                                          NULL,
                                          NULL,
                                          "L1",
                                          "LFB/MAB",
                                          "L2",
                                          "L3",
                                          "Local RAM",
                                          "Remote RAM (1 hop)",
                                          "Remote RAM (2 hops)",
                                          "Remote Cache (1 hop)",
                                          "Remote Cache (2 hops)",
                                          "I/O",
                                          "Uncached"};
    static const char *const distances[8] = {NULL, "core, same node ", "node, same socket ",
                                             "socket, same board ", "board "};
    u64 flags = bits_of(source, 5, 14);
    const char *level = numbered[bits_of(source, 33, 4)];
    const char *distance = distances[bits_of(source, 43, 3)];
    if (level) {
        put_text(out, source & BIT(37) ? "Remote " : "");
        put_text(out, distance ? distance : "");
        put_text(out, level);
    } else if (!put_alternatives(out, flags, flagged, ARRAY_SIZE(flagged))) {
        put_text(out, "N/A");
        return;
    }
    put_text(out, flags & BIT(1) ? " hit" : flags & BIT(2) ? " miss" : " ");
}

static void put_data_source(struct buffer *out, u64 source)
{
    static const char *const operations[] = {"N/A", "LOAD", "STORE", "PFETCH", "EXEC", "No"};
    static const char *const snoops[] = {"N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"};
    static const char *const tlbs[] = {"N/A", NULL, NULL, "L1", "L2", "Walker", "Fault"};
    static const char *const locks[] = {"No", "N/A", "Yes", "N/A"};
    static const char *const blocks[] = {" N/A", " Data", " Addr", " Data Addr"};
    u64 tlb = bits_of(source, 26, 7);
    put_hex_column(out, source);
    put_text(out, " |OP ");
    put_text(out, operations[__builtin_ctzll(source | BIT(5))]);
    put_text(out, "|LVL ");
    put_level(out, source);
    put_text(out, "|SNP ");
    if (!put_alternatives(out, bits_of(source, 19, 5) | bits_of(source, 38, 2) << 5, snoops,
                          ARRAY_SIZE(snoops)))
        put_text(out, "N/A");
    put_text(out, "|TLB ");
    if (!put_alternatives(out, tlb, tlbs, ARRAY_SIZE(tlbs)))
        put_text(out, "N/A");
    put_text(out, tlb & BIT(1) ? " hit" : "");
    put_text(out, tlb & BIT(2) ? " miss" : "");
    put_text(out, "|LCK ");
    put_text(out, locks[bits_of(source, 24, 2)]);
    put_text(out, "|BLK ");
    put_text(out, blocks[source & BIT(40) ? 0 : bits_of(source, 41, 2)]);
}

void put_access_fields(const struct sample_details *details, u32 fields, struct buffer *out)
{
    if (fields & SHOW_DATA_SRC)
        put_data_source(out, details->data_source);
    if (fields & SHOW_WEIGHT)
        put_decimal_column(out, details->weight, 16);
    if (fields & SHOW_INS_LAT)
        put_decimal_column(out, details->instruction_latency, 16);
    if (fields & SHOW_RETIRE_LAT)
        put_decimal_column(out, details->retire_latency, 16);
}

/* perf moves to the next unit only at two of it, so a gigabyte page is 1024M. */
static void put_page_size(struct buffer *out, u64 size)
{
    const char *unit = "BKMG";
    if (!size) {
        put_text(out, " N/A");
        return;
    }
    for (; size >= 2048 && unit[1]; size /= 1024)
        unit++;
    put_char(out, ' ');
    put_decimal(out, size);
    put_char(out, *unit);
}

void put_page_fields(const struct sample_details *details, u32 fields, struct buffer *out)
{
    if (fields & SHOW_PHYS_ADDR)
        put_hex_column(out, details->physical_address);
    if (fields & SHOW_DATA_PAGE_SIZE)
        put_page_size(out, details->data_page_size);
    if (fields & SHOW_CODE_PAGE_SIZE)
        put_page_size(out, details->code_page_size);
}

struct payload_writer {
    struct field_sink sink;
    struct buffer *out;
    bool needs_separator;
};

static void put_payload_field(struct field_sink *sink, const struct field *field)
{
    struct payload_writer *writer = CONTAINER_OF(sink, struct payload_writer, sink);
    struct buffer *out = writer->out;
    if (writer->needs_separator && field->type != FIELD_END)
        put_char(out, field->name ? ' ' : ',');
    if (field->name) {
        put_printable(out, span_of(field->name));
        put_char(out, '=');
    }
    writer->needs_separator = field->type != FIELD_OBJECT && field->type != FIELD_LIST;
    switch (field->type) {
    case FIELD_NUMBER:
        put_decimal(out, field->number);
        break;
    case FIELD_SIGNED:
        put_signed(out, (i64)field->number);
        break;
    case FIELD_HEX:
        put_address(out, field->number);
        break;
    case FIELD_TEXT:
        put_printable(out, field->bytes);
        break;
    case FIELD_BYTES:
        put_hex_bytes(out, field->bytes);
        break;
    case FIELD_OBJECT:
    case FIELD_LIST:
        put_char(out, '{');
        break;
    case FIELD_END:
        put_char(out, '}');
        break;
    }
}

void put_payload(const struct sample *sample, struct buffer *out)
{
    struct payload_writer writer = {{put_payload_field}, out};
    if (sample->has & HAS_PAYLOAD)
        sample->payload.describe(sample->payload.data, &writer.sink);
}

struct trace_writer {
    struct print_sink sink;
    struct printer *printer;
    const struct sample *sample;
};

static bool put_code(const struct print_sink *sink, u64 address, bool with_offset)
{
    const struct trace_writer *writer = CONTAINER_OF(sink, const struct trace_writer, sink);
    struct printer *printer = writer->printer;
    struct locator *locator = &printer->worker->locator;
    locator_enter_mode(locator, writer->sample, MODE_KERNEL);
    struct place place = locate(locator, address);
    locator_enter(locator, writer->sample);
    if (!module_is_kernel(catalog_module(printer->worker->recording->catalog, place.module)))
        return false;
    struct location location = {place, symbols_function(printer->symbols, place)};
    if (location.symbol)
        put_function(printer, &location, place, SHOW_SYM | (with_offset ? SHOW_SYMOFF : 0),
                     sink->out);
    return location.symbol;
}

void put_trace(struct printer *printer, const struct sample *sample, struct buffer *out)
{
    struct buffer *text = &printer->trace;
    const struct trace_writer writer = {{text, put_code}, printer, sample};
    text->size = 0;
    if (!(sample->has & HAS_PAYLOAD) || !sample->payload.print ||
        !sample->payload.print(sample->payload.data, &writer.sink)) {
        put_payload(sample, out);
        return;
    }
    /* A recorded message may end its own line. */
    while (text->size && text->data[text->size - 1] == '\n')
        text->size--;
    put_printable(out, buffer_span(text));
}
