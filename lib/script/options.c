/* perf's flags, and the command lines by which LLVM's tools can be told. */
#include "base/text.h"
#include "script/script.h"

#define SAMPLES KINDS(KIND_SAMPLE)
#define MAPPINGS KINDS(KIND_MMAP)
#define TASKS (KINDS(KIND_COMM) | KINDS(KIND_FORK) | KINDS(KIND_EXIT))

/* What follows an `i`: instructions as 100i, or time as 100us. 0 is every instruction. */
static bool read_period(const char **text, struct itrace_options *options)
{
    struct span value = {(const u8 *)*text, strspn(*text, "0123456789")};
    const char *unit = *text + value.size;
    options->shows_instructions = true;
    options->is_period_time = !value.size || *unit != 'i';
    options->period = 100000;
    if (!value.size)
        return true;
    value.size += *unit && strchr("num", *unit) && unit[1] == 's' ? 2 : 0;
    *text += value.size + !options->is_period_time;
    if (!parse_duration_in(value, 1, &options->period))
        return false;
    options->is_period_time &= options->period != 0;
    options->period = MAX(options->period, 1);
    return true;
}

static bool read_letters(const char *letters, struct itrace_options *options, struct error *error)
{
    static const char plain[] = "bcrewpI";
    bool *const flags[] = {&options->shows_jumps, &options->shows_calls,  &options->shows_returns,
                           &options->shows_gaps,  &options->shows_writes, &options->shows_events,
                           &options->shows_events};
    for (const char *at = letters; *at;) {
        const char *known = strchr(plain, *at);
        if (known)
            *flags[known - plain] = true;
        if (*at++ == 'i' ? !read_period(&at, options) : !known)
            return fail_usage(error,
                              "--itrace=%s is not supported; it takes the letters b, c, r, e, w, p "
                              "and I, and i with a period such as 1000i or 10us",
                              letters);
    }
    /* As in perf, these two narrow down the branches. */
    options->shows_jumps &= !options->shows_calls && !options->shows_returns;
    return *letters || fail_usage(error, "--itrace needs a letter, such as b for branches");
}

static bool read_itrace(const struct settings *settings, struct itrace_options *options,
                        struct error *error)
{
    const char *letters = settings_get(settings, "itrace");
    options->indents_calls = settings_get(settings, "call-trace");
    options->shows_bytes = settings_get(settings, "insn-trace");
    int given = !!letters + options->indents_calls + options->shows_bytes;
    options->is_wanted = given;
    if (given + !!settings_get(settings, "no-itrace") > 1)
        return fail_usage(error,
                          "give only one of --call-trace, --insn-trace, --itrace and --no-itrace");
    if (!given)
        return !settings_get(settings, "last") ||
               fail_usage(error, "--last needs --call-trace, --insn-trace or --itrace");
    if (settings_get(settings, "under"))
        return fail_usage(error, "--under does not apply to the lines of an instruction trace");
    return settings_number(settings, "last", 1, UINT32_MAX, &options->last, error) &&
           read_letters(letters                  ? letters
                        : options->indents_calls ? "cewp"
                                                 : "i1iewp",
                        options, error);
}

bool script_read_options(const struct settings *settings, struct script_options *options,
                         struct error *error)
{
    static const struct {
        const char *flag;
        u32 kinds;
    } records[] = {
        {"show-mmap-events", MAPPINGS},
        {"show-task-events", TASKS},
        {"show-switch-events", KINDS(KIND_SWITCH)},
        {"show-lost-events", KINDS(KIND_LOST)},
    };
    *options = (struct script_options){
        .kinds = SAMPLES,
        .nanoseconds = settings_get(settings, "ns"),
        .hides_chains = settings_get(settings, "hide-call-graph"),
        .shows_inlined = wants_inlined(settings, true),
        .max_stack = UINT64_MAX,
    };
    for (size_t i = 0; i < ARRAY_SIZE(records); i++)
        options->kinds |= settings_get(settings, records[i].flag) ? records[i].kinds : 0;
    if (!read_itrace(settings, &options->itrace, error))
        return false;
    options->nanoseconds |= options->itrace.indents_calls || options->itrace.shows_bytes;
    return settings_number(settings, "max-stack", 0, UINT32_MAX, &options->max_stack, error) &&
           choose_fields(settings, &options->fields, error);
}

/* Whether -F gave just these fields, to all types of event. */
static bool lists(const struct script_options *options, u32 fields)
{
    const struct type_fields *type = &options->fields.types[EVENT_OTHER];
    return type->shown == fields && type->named == fields;
}

static void suit_perf2bolt(struct script_options *options, bool no_itrace)
{
    const u32 memory = SHOW_PID | SHOW_EVENT | SHOW_ADDR | SHOW_IP;
    /* It expects one line for each sample, and makes an empty profile of anything else. */
    options->hides_chains |= lists(options, SHOW_PID | SHOW_IP | SHOW_BRSTACK) ||
                             lists(options, SHOW_PID | SHOW_EVENT | SHOW_IP) ||
                             lists(options, memory);
    /* It always asks for data addresses, and takes a failure well only in perf's own words. */
    options->tolerates_absence = lists(options, memory);
    if (no_itrace && !options->fields.types[EVENT_OTHER].is_given &&
        (options->kinds == (SAMPLES | MAPPINGS) || options->kinds == (SAMPLES | TASKS)))
        options->kinds &= ~SAMPLES;
}

static void suit_llvm_profgen(struct script_options *options)
{
    bool seeks_processes = lists(options, SHOW_COMM | SHOW_PID);
    if (options->kinds != (SAMPLES | MAPPINGS) ||
        !(seeks_processes || lists(options, SHOW_IP | SHOW_BRSTACK)))
        return;
    /* It knows one load address at a time, and samples do not say whose they are. */
    options->rebases_files = true;
    if (!seeks_processes)
        return;
    /* It writes its second run over the first without truncating, so this must be no longer. */
    options->kinds = MAPPINGS;
    options->fields = (struct field_choice){0};
}

void script_suit_caller(const struct settings *settings, struct script_options *options)
{
    options->upgrades_mappings = true;
    suit_perf2bolt(options, settings_get(settings, "no-itrace"));
    suit_llvm_profgen(options);
}
