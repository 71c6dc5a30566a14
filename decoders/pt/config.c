#include "decoders/pt/config.h"

#include "base/cursor.h"
#include "base/text.h"
#include "decoders/pt/errata.h"

const struct option_spec pt_options[] = {
    {"packets", NULL, "dump: list the packets of Intel PT or Arm SPE"},
    {"tsc-hz", "N", "raw Intel PT: the TSC's frequency, without which there are no times"},
    {"tsc-ctc-ratio", "N/D", "raw Intel PT: TSC ticks per crystal tick, to use MTC packets"},
    {"mtc-period", "N", "raw Intel PT: the mtc_period that it was recorded with (default 3)"},
    {"nominal-ratio", "N", "raw Intel PT: the highest non-turbo ratio, to use CYC packets"},
    {"pt-cpu", "FAMILY/MODEL", "Intel PT: the CPU that made the trace, to allow for its errata"},
    {"pt-filter", "START/SIZE,...", "Intel PT: the address filter that it was recorded with"},
    {0},
};

enum term {
    TERM_PT,
    TERM_CYC,
    TERM_PWR_EVT,
    TERM_FUP_ON_PTW,
    TERM_MTC,
    TERM_TSC,
    TERM_NORETCOMP,
    TERM_PTW,
    TERM_BRANCH,
    TERM_MTC_PERIOD,
    TERM_CYC_THRESH,
    TERM_PSB_PERIOD,
    TERM_EVENT,
    TERM_NOTNT,
    TERM_COUNT,
};

/* The fields of perf_event_attr.config, in the order of enum term. */
static const struct {
    const char *name;
    u8 low, width;
} terms[TERM_COUNT] = {
    {"pt", 0, 1},      {"cyc", 1, 1},         {"pwr_evt", 4, 1},     {"fup_on_ptw", 5, 1},
    {"mtc", 9, 1},     {"tsc", 10, 1},        {"noretcomp", 11, 1},  {"ptw", 12, 1},
    {"branch", 13, 1}, {"mtc_period", 14, 4}, {"cyc_thresh", 19, 4}, {"psb_period", 24, 4},
    {"event", 31, 1},  {"notnt", 55, 1},
};

/* The words of AUXTRACE_INFO. Old files end after INFO_PER_CPU. */
enum info_word {
    INFO_PMU_TYPE,
    INFO_TIME_SHIFT,
    INFO_TIME_MULTIPLIER,
    INFO_TIME_ZERO,
    INFO_HAS_TIME_ZERO,
    INFO_SNAPSHOTS = 8,
    INFO_PER_CPU,
    INFO_RATIO_NUMERATOR = 12,
    INFO_RATIO_DENOMINATOR,
    INFO_NOMINAL_RATIO = 15,
    INFO_FILTER_LENGTH,
    INFO_WORDS,
};

static const struct note_kind no_flow_note = {"pt_no_flow", SEVERITY_INFO,
                                              "the Intel PT trace has no control flow",
                                              "record without branch=0 and notnt to get branches"};
static const struct note_kind coarse_time_note = {
    "pt_coarse_time", SEVERITY_WARNING,
    "times advance only at TSC packets, so short durations come out as 0",
    "give --tsc-ctc-ratio to use MTC packets, and --nominal-ratio for CYC"};
static const struct note_kind no_time_note = {"pt_no_time", SEVERITY_INFO,
                                              "the Intel PT trace gives no times"};
static const struct note_kind no_libipt_note = {
    "pt_no_libipt", SEVERITY_WARNING, "the Intel PT errata of the trace's CPU are not all known",
    "use a bsdecode that was built with libipt"};

static u64 term_of(u64 config, enum term term)
{
    /* Without `pt`, the kernel turns branch tracing on whatever its bit says. */
    if (term == TERM_BRANCH && !bits_of(config, terms[TERM_PT].low, 1))
        return 1;
    return bits_of(config, terms[term].low, terms[term].width);
}

/* As they would be written between the slashes of intel_pt//. */
static void describe_terms(struct recording *recording, u64 config)
{
    AUTO_BUFFER text = {0};
    for (enum term term = TERM_CYC; term < TERM_COUNT; term++) {
        u64 value = term_of(config, term);
        if (!value && term != TERM_BRANCH)
            continue;
        put_format(&text, "%s%s", text.size ? "," : "", terms[term].name);
        if (terms[term].width > 1 || !value)
            put_format(&text, "=%" PRIu64, value);
    }
    fact_text(recording, "pt_config", "%s", buffer_text(&text));
}

/* What follows the fixed words: the address filter, and then the capability. */
static void read_info_tail(struct pt_setup *setup, struct recording *recording,
                           struct cursor *cursor, u64 filter_length)
{
    if (filter_length) {
        struct span filter = cursor_array(cursor, filter_length / 8 + 1, 8);
        AUTO_FREE char *text = xspandup(span_to_nul(filter));
        fact_text(recording, "pt_filter", "%s", text);
        filters_parse(&setup->filters, span_to_nul(filter));
    }
    u64 capable = cursor_u64(cursor);
    fact_text(recording, "pt_event_trace_capability", "%s",
              cursor->overrun ? "not recorded"
              : capable       ? "yes"
                              : "no");
}

static struct timing timing_from(const u64 *words, u64 config)
{
    struct timing timing = {(u32)term_of(config, TERM_MTC_PERIOD), (u32)words[INFO_RATIO_NUMERATOR],
                            (u32)words[INFO_RATIO_DENOMINATOR], (u32)words[INFO_NOMINAL_RATIO]};
    if (words[INFO_HAS_TIME_ZERO] && term_of(config, TERM_TSC))
        timing.tsc.conversion = tsc_conversion_of(
            words[INFO_TIME_SHIFT], words[INFO_TIME_MULTIPLIER], words[INFO_TIME_ZERO]);
    return timing;
}

/* Takes "6/85" and perf's "6,85,4". */
static bool apply_errata(struct pt_setup *setup, struct recording *recording, struct span cpu)
{
    u64 family, model;
    if (!parse_u64(span_next_word(&cpu, ",/"), 0, &family) ||
        !parse_u64(span_next_word(&cpu, ",/"), 0, &model))
        return false;
    setup->errata = (u8)errata_of_cpu(family, model);
    AUTO_BUFFER names = {0};
    for (unsigned left = setup->errata; left; left &= left - 1)
        put_format(&names, "%s%s", names.size ? "," : "", erratum_name(left & -left));
    if (names.size)
        fact_text(recording, "pt_errata", "%s", buffer_text(&names));
    if (!knows_all_errata)
        note(&recording->notes, &no_libipt_note, 0, NO_OFFSET);
    return true;
}

/* The options overrule what was recorded. `cpuid` may be NULL. */
static bool read_cpu_and_filter(struct pt_setup *setup, struct recording *recording,
                                const struct settings *settings, const char *cpuid,
                                struct error *error)
{
    const char *cpu = settings_get(settings, "pt-cpu");
    const char *filter = settings_get(settings, "pt-filter");
    struct span recorded = span_of(cpuid ? cpuid : "");
    if (cpu && !apply_errata(setup, recording, span_of(cpu)))
        return fail_usage(error, "--pt-cpu needs a family and a model, such as 6/85 or 6/0x55");
    if (!cpu && span_equals(span_next_word(&recorded, ","), "GenuineIntel"))
        apply_errata(setup, recording, recorded);
    return !filter || filters_parse(&setup->filters, span_of(filter)) ||
           fail_usage(error, "--pt-filter needs up to %d ranges, such as 0x401000/0x800",
                      MAX_FILTERS);
}

bool setup_from_aux(struct pt_setup *setup, struct recording *recording, const struct aux_data *aux,
                    const struct settings *settings, struct error *error)
{
    if (aux->info.size / 8 <= INFO_PER_CPU)
        return fail(error, "the Intel PT AUXTRACE_INFO record has %zu words, and needs %d",
                    aux->info.size / 8, INFO_PER_CPU + 1);
    struct cursor cursor = cursor_over(aux->info, recording->big_endian);
    u64 words[INFO_WORDS];
    for (size_t i = 0; i < INFO_WORDS; i++)
        words[i] = cursor_u64(&cursor);

    size_t index = 0;
    while (index < aux->event_count && aux->events[index].type != words[INFO_PMU_TYPE])
        index++;
    if (index == aux->event_count)
        return fail(error, "no event has PMU type %" PRIu64 ", which AUXTRACE_INFO gives Intel PT",
                    words[INFO_PMU_TYPE]);
    u64 config = aux->events[index].config;
    *setup = (struct pt_setup){
        .event = aux->events[index].event,
        .timing = timing_from(words, config),
        .has_branches = term_of(config, TERM_BRANCH),
        .has_flow = term_of(config, TERM_BRANCH) && !term_of(config, TERM_NOTNT),
        .has_event_trace = term_of(config, TERM_EVENT),
        .snapshots = words[INFO_SNAPSHOTS],
    };

    describe_terms(recording, config);
    read_info_tail(setup, recording, &cursor, words[INFO_FILTER_LENGTH]);
    fact_text(recording, "pt_buffers", "per %s%s", words[INFO_PER_CPU] ? "CPU" : "thread",
              setup->snapshots ? ", snapshots" : "");
    if (!setup->has_flow)
        note(&recording->notes, &no_flow_note, 0, NO_OFFSET);
    if (!timing_gives_nanoseconds(&setup->timing))
        note_detail(&recording->notes, &no_time_note, 0, NO_OFFSET, "%s",
                    term_of(config, TERM_TSC) ? "the file does not say how to convert the TSC"
                                              : "it was recorded with tsc=0");
    return read_cpu_and_filter(setup, recording, settings, aux->events[index].cpuid, error);
}

static bool parse_ratio(const char *option, struct timing *timing, struct error *error)
{
    struct span text = span_of(option);
    u64 numerator, denominator = 1;
    bool valid = parse_u64(span_next_word(&text, "/"), 10, &numerator);
    if (valid && strchr(option, '/'))
        valid = parse_u64(span_next_word(&text, "/"), 10, &denominator);
    if (!valid || span_next_word(&text, "/").size || !numerator || !denominator ||
        (numerator | denominator) > UINT32_MAX)
        return fail_usage(error, "--tsc-ctc-ratio needs two positive numbers, such as 176/2");
    timing->ratio_numerator = (u32)numerator;
    timing->ratio_denominator = (u32)denominator;
    return true;
}

bool setup_from_options(struct pt_setup *setup, struct recording *recording,
                        const struct settings *settings, struct error *error)
{
    *setup = (struct pt_setup){.has_branches = true, .has_flow = true, .has_event_trace = true};
    struct timing *timing = &setup->timing;
    const char *ratio = settings_get(settings, "tsc-ctc-ratio");
    u64 period = 3, nominal = 0;
    if (!settings_number(settings, "tsc-hz", 1, UINT64_MAX, &timing->tsc.hz, error) ||
        !settings_number(settings, "mtc-period", 0, 15, &period, error) ||
        !settings_number(settings, "nominal-ratio", 1, 255, &nominal, error) ||
        (ratio && !parse_ratio(ratio, timing, error)) ||
        !read_cpu_and_filter(setup, recording, settings, NULL, error))
        return false;
    timing->mtc_period = (u32)period;
    timing->nominal_ratio = (u32)nominal;
    if (!timing->tsc.hz)
        note_detail(&recording->notes, &no_time_note, 0, NO_OFFSET, "a raw trace needs --tsc-hz");
    else if (!ratio)
        note(&recording->notes, &coarse_time_note, 0, NO_OFFSET);
    return recording_add_event(recording, "intel_pt", NULL, &setup->event, error);
}
