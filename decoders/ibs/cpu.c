#include "decoders/ibs/cpu.h"

#include <strings.h>

#include "base/text.h"

#define BASIC_CAPS (7 | CAP_READABLE_COUNT | CAP_COUNTS_OPS)
#define LATER_CAPS (BASIC_CAPS | CAP_BRANCH_TARGET | CAP_LONG_PERIOD | CAP_RIP_CHECK)
#define EARLY_FIELDS (MODEL_RESYNC | MODEL_MISPREDICTED_RETURN | MODEL_FORWARDING)
#define BANKED_FIELDS (EARLY_FIELDS | MODEL_LOAD_BANKS | MODEL_FORWARDING_CANCELLED)
#define ONE_NODE (MODEL_ONE_NODE | MODEL_NO_LINE_STATE)

#define BULLDOZER (LATER_CAPS | BANKED_FIELDS | MODEL_L3_SOURCE | ERRATUM_718)
#define STEAMROLLER (LATER_CAPS | CAP_FUSED_BRANCH | MODEL_WIDE_DATA3)
#define ZEN (STEAMROLLER | CAP_FETCH_EXTENDED | MODEL_MICROCODE | MODEL_FETCH_L2)
#define ZEN3 (ZEN | MODEL_NO_LINE_STATE)
#define ZEN4 (ZEN | CAP_ZEN4)
#define ZEN5 (ZEN4 | CAP_LATENCY_FILTER | CAP_PAGE_SIZE)
#define MILAN (ZEN3 | ERRATUM_1197 | ERRATUM_1238 | ERRATUM_1293 | ERRATUM_1347)

/* A row covers the models from its own up to the next row's. */
static const struct generation {
    const char *name;
    struct ibs_cpu first;
    u64 traits;
} generations[] = {
    {"k10", {0x10, 0x00}, BASIC_CAPS | BANKED_FIELDS | MODEL_STORE_BANKS | MODEL_L3_SOURCE},
    {"llano", {0x12, 0x00}, LATER_CAPS | BANKED_FIELDS | MODEL_STORE_BANKS | ONE_NODE},
    {"bobcat",
     {0x14, 0x00},
     LATER_CAPS | EARLY_FIELDS | ONE_NODE | MODEL_NO_1G_PAGES | ERRATUM_484},
    {"bulldozer", {0x15, 0x00}, BULLDOZER | ERRATUM_717},
    {"piledriver", {0x15, 0x02}, BULLDOZER},
    {"trinity", {0x15, 0x10}, LATER_CAPS | ERRATUM_718},
    {NULL, {0x15, 0x20}, LATER_CAPS},
    {"steamroller", {0x15, 0x30}, STEAMROLLER},
    {"excavator", {0x15, 0x60}, ZEN | CAP_OP_DATA4},
    {"jaguar", {0x16, 0x00}, LATER_CAPS | MODEL_WIDE_DATA3 | MODEL_FORWARDING | ONE_NODE},
    {"zen1", {0x17, 0x00}, ZEN | MODEL_16K_PAGES},
    {"zen2", {0x17, 0x30}, ZEN | MODEL_16K_PAGES},
    {"zen1", {0x17, 0x50}, ZEN | MODEL_16K_PAGES},
    {"zen2", {0x17, 0x60}, ZEN | MODEL_16K_PAGES},
    {"hygon", {0x18, 0x00}, ZEN | MODEL_16K_PAGES},
    {"milan", {0x19, 0x00}, MILAN},
    {"zen4", {0x19, 0x10}, ZEN4},
    {"zen3", {0x19, 0x20}, ZEN3},
    {"zen4", {0x19, 0x60}, ZEN4},
    {"zen5", {0x1a, 0x00}, ZEN5},
    {NULL, {0x1a, 0x50}, ZEN5},
    {"zen5", {0x1a, 0x60}, ZEN5},
    {NULL, {0x1a, 0x80}, ZEN5},
    {"zen5", {0x1a, 0xd0}, ZEN5},
    {NULL, {0x1a, 0xd8}, ZEN5},
};

/* NULL for a family without IBS. Families yet to come are read as the newest. */
static const struct generation *generation_of(struct ibs_cpu cpu)
{
    const struct generation *row = &generations[ARRAY_SIZE(generations) - 1];
    if (cpu.family > row->first.family)
        return row;
    for (size_t i = ARRAY_SIZE(generations); i--;)
        if (generations[i].first.family == cpu.family && generations[i].first.model <= cpu.model)
            return &generations[i];
    return NULL;
}

u64 ibs_cpu_traits(struct ibs_cpu cpu)
{
    const struct generation *generation = generation_of(cpu);
    return generation ? generation->traits | MODEL_KNOWN : 0;
}

/* Decimal, or hexadecimal as 0x19 or, as AMD writes it, 19h. */
static bool take_number(struct span *text, u32 *number)
{
    struct span word = span_next_word(text, ",:/ ");
    bool suffixed = word.size && (word.data[word.size - 1] | 0x20) == 'h';
    word.size -= suffixed;
    u64 value;
    if (!parse_u64(word, suffixed ? 16 : 0, &value) || value > 0xfff)
        return false;
    *number = (u32)value;
    return true;
}

static struct ibs_cpu from_numbers(struct span text)
{
    struct ibs_cpu cpu;
    bool valid = take_number(&text, &cpu.family) && take_number(&text, &cpu.model);
    return valid && generation_of(cpu) ? cpu : (struct ibs_cpu){0};
}

struct ibs_cpu ibs_cpu_from_cpuid(const char *cpuid)
{
    struct span text = span_of(cpuid ? cpuid : "");
    struct span vendor = span_next_word(&text, ",");
    if (!span_equals(vendor, "AuthenticAMD") && !span_equals(vendor, "HygonGenuine"))
        return (struct ibs_cpu){0};
    return from_numbers(text);
}

static bool from_option(const char *text, struct ibs_cpu *cpu, struct error *error)
{
    *cpu = ibs_cpu_from_cpuid(text);
    if (!cpu->family)
        *cpu = from_numbers(span_of(text));
    const char *names[ARRAY_SIZE(generations) + 1] = {"FAMILY,MODEL"};
    size_t count = 1;
    for (size_t i = 0; i < ARRAY_SIZE(generations) && !cpu->family; i++) {
        const char *name = generations[i].name;
        bool listed = !name;
        for (size_t j = 0; j < count && !listed; j++)
            listed = !strcmp(names[j], name);
        if (!listed)
            names[count++] = name;
        if (name && !strcasecmp(text, name))
            *cpu = generations[i].first;
    }
    if (!cpu->family)
        explain_unknown_word(error, "--cpu-model", span_of(text), names, count);
    return cpu->family;
}

bool ibs_cpu_settle(struct ibs_cpu *cpu, struct recording *recording,
                    const struct settings *settings, struct error *error)
{
    const char *given = settings_get(settings, "cpu-model");
    if (given && !from_option(given, cpu, error))
        return false;
    const struct generation *generation = generation_of(*cpu);
    if (generation)
        fact_text(recording, "cpu_model", "family 0x%x, model 0x%x%s%s", cpu->family, cpu->model,
                  generation->name ? ": " : "", generation->name ? generation->name : "");
    return true;
}
