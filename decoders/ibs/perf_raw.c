/* IBS in perf.data: a sample's RAW data is the capability word and then the registers. */
#include <linux/perf_event.h>

#include "base/cursor.h"
#include "decoders/ibs/containers.h"
#include "decoders/ibs/registers.h"

enum {
    FETCH_SIZE = 28, /* without the optional registers */
    OP_SIZE = 60,
    LATENCY_STEP = 128, /* of the filters, in cycles */
    RAW_CYCLES = 0x76,
    RAW_RETIRED_OPS = 0xc1,
};

struct ibs_claim {
    struct claim claim;
    enum ibs_type type;
    u64 traits;
    bool has_registers;
};

_Static_assert(sizeof(struct ibs_record) <= sizeof(struct payload_space), "a record must fit");

static const struct note_kind unnamed = {
    "ibs_unnamed_pmu", SEVERITY_WARNING,
    "a PMU that the file does not name has RAW data like IBS registers", "--ibs decodes them"};
static const struct note_kind no_registers = {"ibs_no_registers", SEVERITY_INFO,
                                              "an IBS event was recorded without its registers",
                                              "add --raw-samples to perf record for every field"};
static const struct note_kind short_raw = {
    "ibs_short_raw", SEVERITY_DAMAGE, "IBS samples whose RAW data is too short to decode", NULL};
static const struct note_kind invalid_registers = {
    "ibs_invalid_registers", SEVERITY_WARNING,
    "IBS samples whose registers were ignored, as they are not marked enabled and valid", NULL};

static void read_registers(struct cursor *raw, struct ibs_record *record, enum ibs_register first,
                           enum ibs_register last)
{
    for (enum ibs_register which = first; which <= last; which++)
        ibs_set(record, which, cursor_u64(raw));
}

static void read_optional(struct cursor *raw, struct ibs_record *record, u64 cap,
                          enum ibs_register which)
{
    if (record->traits & cap && raw->left >= 8)
        ibs_set(record, which, cursor_u64(raw));
}

static bool read_record(const struct ibs_claim *ibs, struct span bytes, struct ibs_record *record)
{
    struct cursor raw = cursor_over(bytes, false);
    ibs_begin(record, ibs->type, traits_with_caps(ibs->traits, cursor_u32(&raw)));
    if (ibs->type == IBS_OP) {
        read_registers(&raw, record, REG_OP_CTL, REG_DATA_PHYSICAL);
        read_optional(&raw, record, CAP_BRANCH_TARGET, REG_BRANCH_TARGET);
        read_optional(&raw, record, CAP_OP_DATA4, REG_OP_DATA4);
    } else {
        read_registers(&raw, record, REG_FETCH_CTL, REG_FETCH_PHYSICAL);
        read_optional(&raw, record, CAP_FETCH_EXTENDED, REG_FETCH_EXTENDED);
    }
    return !raw.overrun;
}

/* A sample whose registers are unusable still counts, with what perf.data says of it. */
static bool decode(const struct claim *claim, struct span raw, u64 offset, struct sample *sample,
                   struct payload_space *space, struct notes *notes)
{
    const struct ibs_claim *ibs = CONTAINER_OF(claim, const struct ibs_claim, claim);
    struct ibs_record *record = (void *)space->bytes;
    sample->source = "ibs";
    if (!ibs->has_registers)
        return true;
    if (!read_record(ibs, raw, record))
        note(notes, &short_raw, 1, offset);
    else if (!ibs_is_valid(record) || !ibs_is_enabled(record))
        note(notes, &invalid_registers, 1, offset);
    else
        return ibs_decode(record, sample, offset, notes);
    return true;
}

static void release(struct claim *claim)
{
    free(CONTAINER_OF(claim, struct ibs_claim, claim));
}

static bool type_from_size(size_t size, enum ibs_type *type)
{
    *type = size >= OP_SIZE ? IBS_OP : IBS_FETCH;
    return size == FETCH_SIZE || size == FETCH_SIZE + 8 || size == OP_SIZE || size == OP_SIZE + 8 ||
           size == OP_SIZE + 16;
}

/* On AMD the kernel hands these to ibs_op, while the file keeps the type that was asked for. */
static bool is_forwarded(const struct pmu_event *event)
{
    if (!event->precise_ip)
        return false;
    if (event->type == PERF_TYPE_RAW)
        return event->config == RAW_CYCLES || event->config == RAW_RETIRED_OPS;
    return event->type == PERF_TYPE_HARDWARE && (u32)event->config == PERF_COUNT_HW_CPU_CYCLES;
}

static bool is_ibs(const struct pmu_event *event, struct span first_raw, bool selected,
                   enum ibs_type *type)
{
    if (is_forwarded(event)) {
        bool amd = ibs_cpu_from_cpuid(event->cpuid).family;
        if (type_from_size(first_raw.size, type) && *type == IBS_OP)
            return amd || !event->cpuid;
        *type = IBS_OP;
        return amd && selected && !(event->sample_type & PERF_SAMPLE_RAW);
    }
    if (!event->pmu)
        return selected && event->type != PERF_TYPE_TRACEPOINT &&
               type_from_size(first_raw.size, type);
    *type = strcmp(event->pmu, ibs_event_name(IBS_OP)) ? IBS_FETCH : IBS_OP;
    return !strcmp(event->pmu, ibs_event_name(*type));
}

/* Sizes alone would take in trace-IMC records, so the control register must say "valid" too. */
static bool resembles_ibs(struct span raw)
{
    enum ibs_type type;
    return type_from_size(raw.size, &type) &&
           (load_u64(raw.data + 4, false) & BIT(type == IBS_OP ? 18 : 49)) &&
           load_u32(raw.data, false) & 1;
}

/* The attribute's config has the layout of the control register, but for `ldlat` in config1. */
static void record_from_attribute(const struct ibs_claim *ibs, const struct pmu_event *event,
                                  struct ibs_record *record)
{
    const u64 count_ops = BIT(19);
    u64 control = event->config;
    if (is_forwarded(event))
        control = event->config == RAW_RETIRED_OPS ? count_ops : 0;
    u64 steps = bits_of(event->config1, 0, 12) / LATENCY_STEP;
    if (ibs->type == IBS_OP && steps && !is_forwarded(event))
        control |= BIT(63) | (MIN(steps, 16) - 1) << 59;
    ibs_begin(record, ibs->type, CAP_COUNTS_OPS | CAP_LONG_PERIOD | CAP_ZEN4 | CAP_LATENCY_FILTER);
    ibs_set(record, ibs->type == IBS_OP ? REG_OP_CTL : REG_FETCH_CTL, control);
}

bool ibs_claim(struct recording *recording, const struct open_request *request,
               const struct pmu_event *event, struct span first_raw, struct claim **claim,
               struct error *error)
{
    enum ibs_type type;
    if (!is_ibs(event, first_raw, request->selected == &ibs_decoder, &type)) {
        if (!event->pmu && event->type >= PERF_TYPE_MAX && resembles_ibs(first_raw))
            note(&recording->notes, &unnamed, 0, NO_OFFSET);
        return true;
    }
    struct ibs_cpu cpu = ibs_cpu_from_cpuid(event->cpuid);
    if (!ibs_cpu_settle(&cpu, recording, request->settings, error))
        return false;
    struct ibs_claim *ibs = NEW(struct ibs_claim);
    *ibs = (struct ibs_claim){
        {decode, release}, type, ibs_cpu_traits(cpu), event->sample_type & PERF_SAMPLE_RAW};
    *claim = &ibs->claim;

    struct ibs_record first = {0};
    if (read_record(ibs, first_raw, &first))
        fact_text(recording, "ibs_capabilities", "0x%x", load_u32(first_raw.data, false));
    else
        record_from_attribute(ibs, event, &first);
    ibs_announce(&first, recording, event->event);
    /* `fetchlat` goes into a register that samples do not hold. */
    u64 least = bits_of(event->config1, 0, 11) / LATENCY_STEP * LATENCY_STEP;
    if (type == IBS_FETCH && least)
        recording_describe_event(recording, event->event,
                                 "fetches slower than %" PRIu64 " cycles only", least);
    if (ibs->has_registers)
        recording->offers |= ibs_offers(type);
    else
        note(&recording->notes, &no_registers, 0, NO_OFFSET);
    return true;
}
