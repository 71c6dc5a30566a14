/* Completing a layout from the registers that a dump lists. */
#include "decoders/lbr/layout.h"

#include "decoders/lbr/spec.h"

#define FLAG_ADVICE "give --lbr-layout with a processor's name or format=N, or add MSR 0x345"

enum family {
    FAMILY_CORE,
    FAMILY_NEHALEM,
    FAMILY_ARCH,
    FAMILY_AMD,
    FAMILY_COUNT,
};

/* Each at its greatest depth. */
static const struct lbr_layout families[FAMILY_COUNT] = {
    {8, 0x40, 0x60, 0, LBR_FORMAT_UNKNOWN},
    {32, 0x680, 0x6c0, 0xdc0, LBR_FORMAT_UNKNOWN},
    {MAX_LBR_DEPTH, 0x1500, 0x1600, 0x1200, LBR_ARCH},
    {MAX_LBR_DEPTH, 0xc0010300, 0xc0010301, 0, LBR_FORMAT_UNKNOWN},
};

/* What the dump lists of one family's registers. */
struct evidence {
    u32 slots; /* the highest, plus one */
    bool has[LBR_REGISTER_COUNT];
    bool flags_in_targets; /* the top three bits of some TO are not all alike */
};

bool lbr_locate(const struct lbr_layout *layout, u32 msr, enum lbr_register *kind, u32 *slot)
{
    const u32 bases[LBR_REGISTER_COUNT] = {layout->from, layout->to, layout->info};
    u32 stride = layout->to == layout->from + 1 ? 2 : 1;
    for (*kind = 0; *kind < LBR_REGISTER_COUNT; ++*kind) {
        u32 distance = msr - bases[*kind];
        *slot = distance / stride;
        if (bases[*kind] && distance % stride == 0 && *slot < layout->depth)
            return true;
    }
    return false;
}

/* LBR_REGISTER_COUNT if no family has it. */
static enum lbr_register usual_kind(u32 msr)
{
    enum lbr_register kind;
    u32 slot;
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        if (lbr_locate(&families[i], msr, &kind, &slot))
            return kind;
    return LBR_REGISTER_COUNT;
}

bool is_usual_from_register(u32 msr)
{
    return usual_kind(msr) == LBR_FROM;
}

bool is_usual_slot_register(u32 msr)
{
    return usual_kind(msr) != LBR_REGISTER_COUNT;
}

static struct evidence gather(const struct lbr_layout *layout, const struct readings *readings)
{
    struct evidence evidence = {0};
    vec_each (reading, &readings->all) {
        enum lbr_register kind;
        u32 slot;
        if (!lbr_locate(layout, reading->msr, &kind, &slot))
            continue;
        evidence.slots = MAX(evidence.slots, slot + 1);
        evidence.has[kind] = true;
        evidence.flags_in_targets |= kind == LBR_TO && (reading->value >> 61) % 7;
    }
    return evidence;
}

static bool find_family(const struct lbr_layout *layout, const struct readings *readings,
                        const struct lbr_layout **family, struct error *error)
{
    *family = NULL;
    for (const struct lbr_layout *each = families; each < families + FAMILY_COUNT; each++) {
        if (layout->from ? layout->from != each->from : !gather(each, readings).has[LBR_FROM])
            continue;
        if (*family)
            return fail(error,
                        "there are FROM registers both at 0x%x and at 0x%x; give --lbr-layout",
                        (*family)->from, each->from);
        *family = each;
    }
    if (*family || (layout->from && layout->depth))
        return true;
    if (layout->from)
        return fail_usage(error, "the LBR layout needs nr, since from=0x%x is not a usual base",
                          layout->from);
    return fail(error, "no line has a known LBR FROM register (0x40, 0x680, 0x1500 or 0xc0010300 "
                       "and up); if they are elsewhere, give --lbr-layout");
}

static u32 infer_depth(const struct lbr_layout *layout, const struct evidence *evidence,
                       const struct readings *readings)
{
    u64 value;
    if (layout->from == families[FAMILY_ARCH].from) {
        bool stated =
            readings_find(readings, MSR_ARCH_LBR_DEPTH, &value) && value && value <= MAX_LBR_DEPTH;
        return stated ? (u32)value : MAX((evidence->slots + 7) / 8 * 8, 8U);
    }
    if (layout->from == families[FAMILY_AMD].from)
        return MAX(evidence->slots, 16U);
    if (evidence->has[LBR_INFO_REGISTER])
        return families[FAMILY_NEHALEM].depth;
    u32 depth = layout->from == families[FAMILY_CORE].from ? 4 : 8;
    while (depth < evidence->slots)
        depth *= 2;
    return depth;
}

static bool format_from_capabilities(struct lbr_layout *layout, u64 capabilities,
                                     struct error *error)
{
    u64 number = bits_of(capabilities, 0, 6);
    if (number > LBR_INFO)
        return fail(error, "MSR 0x345 gives LBR format %" PRIu64 ", and only 0 to 7 are known",
                    number);
    /* Knights Landing reports format 1, yet records mispredictions. */
    bool is_knights = layout->from == families[FAMILY_NEHALEM].from && layout->depth == 8;
    layout->format = number == LBR_LINEAR && is_knights ? LBR_FLAGS : (enum lbr_format)number;
    return true;
}

static bool infer_format(struct lbr_layout *layout, const struct evidence *evidence,
                         const struct readings *readings, struct error *error)
{
    u64 capabilities;
    if (layout->from == families[FAMILY_ARCH].from) {
        layout->format = LBR_ARCH;
    } else if (layout->from == families[FAMILY_AMD].from) {
        if (!evidence->flags_in_targets)
            return fail(error, "AMD's LbrExtV2 and BRS use the same registers; give --lbr-layout "
                               "zen4 or zen3");
        layout->format = LBR_AMD;
    } else if (readings_find(readings, MSR_PERF_CAPABILITIES, &capabilities)) {
        return format_from_capabilities(layout, capabilities, error);
    } else if (evidence->has[LBR_INFO_REGISTER]) {
        /* Format 7 differs only in leaving the transaction bits clear. */
        layout->format = LBR_INFO_TSX;
    } else if (!evidence->has[LBR_TO] && layout->from == families[FAMILY_CORE].from) {
        layout->format = LBR_32_BIT;
    } else {
        return fail(error, "%u slots at MSR 0x%x could be in %s; " FLAG_ADVICE, layout->depth,
                    layout->from,
                    layout->from != families[FAMILY_NEHALEM].from ? "format 0, 1, 2 or 3"
                    : layout->depth > 16 ? "format 6, or 5 or 7 with the INFO registers left out"
                                         : "format 3 or 4");
    }
    return true;
}

static bool check_layout(const struct lbr_layout *layout, struct error *error)
{
    if (lbr_is_ring(layout) && layout->depth & (layout->depth - 1))
        return fail_usage(error, "LBR format %s is a ring, so nr must be a power of two, not %u",
                          lbr_format_name(layout->format), layout->depth);
    if (!layout->to && layout->format != LBR_32_BIT)
        return fail_usage(error, "the LBR layout needs to=MSR");
    return true;
}

static bool read_spec(struct lbr_layout *layout, const char *option, const char *own,
                      struct error *error)
{
    if (lbr_parse_spec(layout, option ? option : own ? own : "", error))
        return true;
    error->usage = option != NULL;
    return false;
}

bool lbr_choose_layout(struct lbr_layout *layout, const char *option,
                       const struct readings *readings, struct error *error)
{
    const struct lbr_layout *family;
    if (!read_spec(layout, option, readings->layout, error) ||
        !find_family(layout, readings, &family, error))
        return false;
    if (family) {
        layout->from = family->from;
        layout->to = layout->to ? layout->to : family->to;
        layout->info = layout->info ? layout->info : family->info;
    }
    struct evidence evidence = gather(family ? family : layout, readings);
    if (!layout->depth)
        layout->depth = infer_depth(layout, &evidence, readings);
    if (layout->format == LBR_FORMAT_UNKNOWN && !infer_format(layout, &evidence, readings, error))
        return false;
    if (!lbr_has_info(layout))
        layout->info = 0;
    if (!layout->address_bits)
        layout->address_bits = 57;
    if (!gather(layout, readings).has[LBR_FROM])
        return fail(error, "no line has one of this layout's FROM registers, which start at 0x%x",
                    layout->from);
    return check_layout(layout, error);
}
