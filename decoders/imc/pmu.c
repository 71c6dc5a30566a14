#include "decoders/imc/pmu.h"

#include <linux/perf_event.h>

#include "base/text.h"
#include "decoders/imc/record.h"

struct imc_claim {
    struct claim claim;
    struct imc_rules rules;
    bool knows_record_format;
};

static const struct note_kind unnamed = {
    "imc_unnamed_pmu", SEVERITY_WARNING,
    "a PMU that the file does not name has RAW data like trace-IMC records", "--imc decodes them"};
static const struct note_kind no_records = {
    "imc_no_records", SEVERITY_INFO,
    "the trace-IMC samples do not carry their records, so they have no timebase or counters",
    "that takes `perf record -R` and the kernel patches"};
static const struct note_kind unknown_format = {
    "imc_record_format", SEVERITY_WARNING,
    "the trace-IMC records are in an unknown format, and are not decoded", NULL};
static const struct note_kind bad_record = {
    "imc_bad_raw", SEVERITY_DAMAGE, "samples whose RAW data is no whole trace-IMC record", NULL};
static const struct note_kind overruled = {
    "imc_mode_overruled", SEVERITY_WARNING,
    "samples whose MSR[HV] and MSR[PR] bits contradict the mode that the kernel gave them",
    "if they are from a POWER9, give --power9"};

static bool holds_record(struct span raw)
{
    return raw.size >= IMC_RECORD_SIZE && imc_is_whole(raw.data);
}

/* With no record to read, the kernel's verdict stands, short of what the user asked for. */
static enum mode mode_without_record(const struct imc_rules *rules, const struct sample *sample)
{
    if (rules->mode_from_address)
        return sample->has & HAS_IP ? imc_mode_of_address(sample->ip) : sample->mode;
    return sample->mode == MODE_KERNEL ? rules->host_kernel : sample->mode;
}

static bool decode(const struct claim *claim, struct span raw, u64 offset, struct sample *sample,
                   struct payload_space *space, struct notes *notes)
{
    const struct imc_claim *self = CONTAINER_OF(claim, struct imc_claim, claim);
    const struct imc_rules *rules = &self->rules;
    sample->source = "imc";
    sample->mode = mode_without_record(rules, sample);
    if (!raw.size || !self->knows_record_format)
        return true;
    if (!holds_record(raw)) {
        note(notes, &bad_record, 1, offset);
        return true;
    }
    enum mode mode = imc_mode(rules, raw.data);
    if (rules->mode_rule_assumed && sample->mode != MODE_UNKNOWN && sample->mode != mode)
        note(notes, &overruled, 1, offset);

    struct imc_payload *payload = (void *)space->bytes;
    *payload = (struct imc_payload){rules, raw.data, imc_word(raw.data, IMC_TIMEBASE)};
    sample->mode = mode;
    sample->ip = imc_word(raw.data, IMC_IP);
    sample->payload = imc_details(payload);
    sample->has |= HAS_IP | HAS_PAYLOAD;
    return true;
}

static void release(struct claim *claim)
{
    free(CONTAINER_OF(claim, struct imc_claim, claim));
}

static bool is_trace_imc(const struct recording *recording, const struct pmu_event *event,
                         struct span first_raw, bool selected)
{
    if (event->pmu)
        return !strcmp(event->pmu, "trace_imc");
    if (span_starts_with(span_of(recording->catalog->events.items[event->event]), "trace_imc/"))
        return true;
    return selected && (event->type >= PERF_TYPE_MAX || holds_record(first_raw));
}

static bool check_record_format(struct recording *recording, const struct pmu_event *event)
{
    const char *format = pmu_event_cap(event, "record_format");
    if (!format || span_equals(span_trim(span_of(format)), "1"))
        return true;
    note_detail(&recording->notes, &unknown_format, 0, NO_OFFSET, "record_format=%s", format);
    return false;
}

bool imc_claim(struct recording *recording, const struct open_request *request,
               const struct pmu_event *event, struct span first_raw, struct claim **claim,
               struct error *error)
{
    bool selected = request->selected && request->selected->claim == imc_claim;
    if (!is_trace_imc(recording, event, first_raw, selected)) {
        if (!event->pmu && event->type >= PERF_TYPE_MAX && holds_record(first_raw))
            note(&recording->notes, &unnamed, 0, NO_OFFSET);
        return true;
    }
    struct imc_rules rules;
    if (!imc_choose_rules(&rules, recording, request->settings, event, error))
        return false;
    rules.shows_nanoseconds = true;

    struct imc_claim *self = NEW(struct imc_claim);
    *self = (struct imc_claim){{decode, release}, rules, check_record_format(recording, event)};
    *claim = &self->claim;
    if (!first_raw.size) {
        note(&recording->notes, &no_records, 0, NO_OFFSET);
        if (!rules.mode_from_address)
            fact_text(recording, "imc_mode_rule", "the kernel's (the samples have no records)");
    } else if (self->knows_record_format) {
        recording->offers |= HAS_IP | HAS_PAYLOAD;
        if (selected || recording->events.count == 1)
            recording->dump_columns = imc_columns(&self->rules);
    }
    return true;
}
