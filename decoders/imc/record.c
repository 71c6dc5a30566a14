#include "decoders/imc/record.h"

#include "base/text.h"

#define USUAL_TIMEBASE_HZ 512000000
#define MIN_TIMEBASE_HZ 1000
/* A remainder times 10^9 must fit in 64 bits. */
#define MAX_TIMEBASE_HZ UINT64_C(10000000000)

/* The version half of the processor version register. */
enum {
    PVR_POWER9 = 0x4e,
    PVR_POWER10 = 0x80
};

static bool cap_number(const struct pmu_event *event, const char *name, u64 *value)
{
    const char *text = event ? pmu_event_cap(event, name) : NULL;
    return text && parse_u64(span_trim(span_of(text)), 10, value);
}

/* perf writes "version,revision" in decimal, or lately the whole register in hex. */
static u64 processor_version(const struct pmu_event *event)
{
    struct span cpuid = span_of(event && event->cpuid ? event->cpuid : "");
    u64 number;
    if (!parse_u64(span_next_word(&cpuid, ", \n"), 0, &number))
        return 0;
    return number > UINT16_MAX ? number >> 16 : number;
}

/* Returns the reason for the choice. */
static const char *choose_mode_rule(struct imc_rules *rules, const struct settings *settings,
                                    const struct pmu_event *event)
{
    u64 valid, version = processor_version(event);
    rules->mode_from_address = settings_get(settings, "power9");
    if (rules->mode_from_address || settings_get(settings, "power10"))
        return rules->mode_from_address ? "--power9" : "--power10";
    if (cap_number(event, "hv_pr_valid", &valid)) {
        rules->mode_from_address = !valid;
        return valid ? "the PMU has hv_pr_valid=1" : "the PMU has hv_pr_valid=0";
    }
    if (version == PVR_POWER9 || version >= PVR_POWER10) {
        rules->mode_from_address = version == PVR_POWER9;
        return version == PVR_POWER9 ? "the CPUID is a POWER9's"
                                     : "the CPUID is a POWER10's or later";
    }
    rules->mode_rule_assumed = true;
    return "assumed, as on POWER10; --power9 uses the address";
}

static const char *choose_clock(struct imc_rules *rules, const struct pmu_event *event)
{
    u64 hz;
    if (rules->timebase_hz)
        return "--timebase-hz";
    if (cap_number(event, "timebase_hz", &hz) && hz >= MIN_TIMEBASE_HZ && hz <= MAX_TIMEBASE_HZ) {
        rules->timebase_hz = hz;
        return "the PMU's timebase_hz";
    }
    rules->timebase_hz = USUAL_TIMEBASE_HZ;
    return "assumed; --timebase-hz sets another";
}

bool imc_choose_rules(struct imc_rules *rules, struct recording *recording,
                      const struct settings *settings, const struct pmu_event *event,
                      struct error *error)
{
    bool hypervisor = settings_get(settings, "hv-as-hypervisor");
    *rules = (struct imc_rules){.host_kernel = hypervisor ? MODE_HYPERVISOR : MODE_KERNEL};
    if (settings_get(settings, "power9") && settings_get(settings, "power10"))
        return fail_usage(error, "--power9 and --power10 exclude each other");
    if (!settings_number(settings, "timebase-hz", MIN_TIMEBASE_HZ, MAX_TIMEBASE_HZ,
                         &rules->timebase_hz, error))
        return false;

    const char *reason = choose_mode_rule(rules, settings, event);
    fact_text(recording, "imc_mode_rule", "%s (%s)",
              rules->mode_from_address ? "the address"
              : hypervisor             ? "MSR[HV] and MSR[PR], with HV=1 PR=0 as hypervisor"
                                       : "MSR[HV] and MSR[PR]",
              reason);
    reason = choose_clock(rules, event);
    fact_number(recording, "imc_timebase_hz", rules->timebase_hz);
    fact_text(recording, "imc_timebase_source", "%s", reason);
    return true;
}

static inline u64 scale_to_nanoseconds(u64 ticks, u64 hz)
{
    const u64 second = 1000000000;
    u64 whole;
    if (__builtin_mul_overflow(ticks / hz, second, &whole))
        return UINT64_MAX;
    return add_saturating(whole, ticks % hz * second / hz);
}

u64 imc_nanoseconds(const struct imc_rules *rules, u64 timebase)
{
    /* With a constant, the compiler needs no division. */
    if (LIKELY(rules->timebase_hz == USUAL_TIMEBASE_HZ))
        return scale_to_nanoseconds(timebase, USUAL_TIMEBASE_HZ);
    return scale_to_nanoseconds(timebase, rules->timebase_hz);
}

/* In the order of `describe`. */
const struct dump_column *imc_columns(struct imc_rules *rules)
{
    const struct {
        struct dump_column column;
        bool shown;
    } all[IMC_MAX_COLUMNS - 1] = {
        {{"buffer", 6}, rules->shows_buffer},
        {{"tb", 18}, true},
        {{"tb_ns", 17}, rules->shows_nanoseconds},
        {{"hv", 2}, !rules->mode_from_address},
        {{"pr", 2}, !rules->mode_from_address},
        {{"val", 18}, true},
        {{"cpmc1", 10}, true},
        {{"cpmc2", 10}, true},
        {{"cpmc3", 10}, true},
        {{"cpmc4", 10}, true},
        {{"salvaged", 8}, rules->shows_salvage},
    };
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        if (all[i].shown)
            rules->columns[count++] = all[i].column;
    return rules->columns;
}

static void describe(const void *data, struct field_sink *sink)
{
    const struct imc_payload *payload = data;
    const struct imc_rules *rules = payload->rules;
    if (rules->shows_buffer)
        field_number(sink, "buffer", payload->buffer);
    field_hex(sink, "tb", payload->timebase);
    if (rules->shows_nanoseconds)
        field_number(sink, "tb_ns", imc_nanoseconds(rules, payload->timebase));
    if (!rules->mode_from_address) {
        field_number(sink, "hv", imc_hv(payload->record));
        field_number(sink, "pr", imc_pr(payload->record));
    }
    field_hex(sink, "val", imc_word(payload->record, IMC_VAL));
    field_list(sink, "cpmc");
    for (unsigned i = 0; i < IMC_COUNTERS; i++)
        field_number(sink, NULL, imc_word(payload->record, IMC_CPMC + i));
    field_end(sink);
    field_text(sink, "salvaged", payload->salvaged);
}

struct details imc_details(const struct imc_payload *payload)
{
    return (struct details){"imc", describe, payload};
}
