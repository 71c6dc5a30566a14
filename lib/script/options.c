/* perf's flags, and the command lines by which LLVM's tools can be told. */
#include "script/script.h"

#define SAMPLES KINDS(KIND_SAMPLE)
#define MAPPINGS KINDS(KIND_MMAP)
#define TASKS (KINDS(KIND_COMM) | KINDS(KIND_FORK) | KINDS(KIND_EXIT))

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
