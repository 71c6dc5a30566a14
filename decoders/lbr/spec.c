#include "decoders/lbr/spec.h"

#include <ctype.h>

#include "base/settings.h"
#include "base/text.h"

static const char *const format_names[LBR_FORMAT_UNKNOWN] = {"0", "1", "2",    "3",   "4",  "5",
                                                             "6", "7", "arch", "amd", "brs"};

/* Depths and registers as Linux sets them. Where a depth or a format varies, the dump must tell. */
static const struct {
    const char *names[12];
    struct lbr_layout layout;
} processors[] = {
    {{"core2", "merom", "penryn"}, {4, 0x40, 0x60, 0, LBR_FORMAT_UNKNOWN}},
    {{"bonnell", "saltwell", "silvermont", "airmont"}, {8, 0x40, 0x60, 0, LBR_FORMAT_UNKNOWN}},
    {{"nehalem", "westmere", "sandybridge", "ivybridge"}, {16, 0x680, 0x6c0, 0, LBR_FLAGS}},
    {{"haswell"}, {16, 0x680, 0x6c0, 0, LBR_FLAGS_TSX, .double_abort = true}},
    {{"broadwell"}, {16, 0x680, 0x6c0, 0, LBR_FLAGS_TSX}},
    {{"knightslanding", "knightsmill"}, {8, 0x680, 0x6c0, 0, LBR_FLAGS}},
    {{"skylake", "kabylake", "coffeelake", "cascadelake", "cooperlake", "cometlake", "icelake",
      "tigerlake", "rocketlake"},
     {32, 0x680, 0x6c0, 0xdc0, LBR_INFO_TSX}},
    {{"goldmont"}, {32, 0x680, 0x6c0, 0xdc0, LBR_CYCLES}},
    {{"goldmontplus", "tremont"}, {32, 0x680, 0x6c0, 0xdc0, LBR_INFO}},
    {{"arch", "alderlake", "raptorlake", "meteorlake", "arrowlake", "lunarlake", "sapphirerapids",
      "emeraldrapids", "graniterapids", "sierraforest", "gracemont", "crestmont"},
     {0, 0x1500, 0x1600, 0x1200, LBR_ARCH}},
    {{"zen3", "brs"}, {16, 0xc0010300, 0xc0010301, 0, LBR_BRS}},
    {{"zen4", "zen5", "amd", "lbrextv2"}, {0, 0xc0010300, 0xc0010301, 0, LBR_AMD}},
};

const char *lbr_format_name(enum lbr_format format)
{
    return format_names[format];
}

static bool parse_processor(struct lbr_layout *layout, struct span word, struct error *error)
{
    const char *all[ARRAY_SIZE(processors) * ARRAY_SIZE(processors[0].names)];
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(processors); i++) {
        for (size_t j = 0; j < ARRAY_SIZE(processors[i].names) && processors[i].names[j]; j++) {
            all[count++] = processors[i].names[j];
            if (span_equals(word, processors[i].names[j])) {
                *layout = processors[i].layout;
                return true;
            }
        }
    }
    explain_unknown_word(error, "processor in the LBR layout", word, all, count);
    return false;
}

static bool parse_format(struct lbr_layout *layout, struct span word, struct error *error)
{
    if (span_equals(word, "lbrextv2") || span_equals(word, "lbrv2"))
        word = span_of(format_names[LBR_AMD]);
    for (layout->format = 0; layout->format < LBR_FORMAT_UNKNOWN; layout->format++)
        if (span_equals(word, format_names[layout->format]))
            return true;
    return fail_usage(error, "the LBR format is 0 to 7, arch, amd or brs, not '%.*s'",
                      (int)word.size, word.data);
}

static bool parse_pair(struct lbr_layout *layout, struct span key, struct span value,
                       struct error *error)
{
    if (span_equals(key, "format"))
        return parse_format(layout, value, error);
    u32 tsx = !layout->without_tsx;
    const struct {
        const char *name;
        u32 *member;
        unsigned base;
        u32 min, max;
    } numbers[] = {
        {"nr", &layout->depth, 0, 1, MAX_LBR_DEPTH},
        {"from", &layout->from, 16, 1, UINT32_MAX},
        {"to", &layout->to, 16, 0, UINT32_MAX},
        {"info", &layout->info, 16, 0, UINT32_MAX},
        {"tsx", &tsx, 0, 0, 1},
        {"bits", &layout->address_bits, 0, 32, 58},
    };
    const char *names[ARRAY_SIZE(numbers) + 1] = {"format"};
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        u64 number;
        names[i + 1] = numbers[i].name;
        if (!span_equals(key, numbers[i].name))
            continue;
        if (!parse_u64(value, numbers[i].base, &number) || number < numbers[i].min ||
            number > numbers[i].max)
            return fail_usage(error, "%s in the LBR layout is a number from %u to %u, not '%.*s'",
                              numbers[i].name, numbers[i].min, numbers[i].max, (int)value.size,
                              value.data);
        *numbers[i].member = (u32)number;
        layout->without_tsx = !tsx;
        return true;
    }
    explain_unknown_word(error, "key in the LBR layout", key, names, ARRAY_SIZE(names));
    return false;
}

bool lbr_parse_spec(struct lbr_layout *layout, const char *text, struct error *error)
{
    /* "Sandy Bridge", "sandy-bridge" and "sandybridge" are the same. */
    AUTO_BUFFER plain = {0};
    for (; *text; text++)
        if (!strchr(" \t\r\n-_", *text))
            put_char(&plain, (char)tolower((u8)*text));

    *layout = (struct lbr_layout){.format = LBR_FORMAT_UNKNOWN};
    struct span rest = buffer_span(&plain);
    bool first = true;
    for (struct span item; (item = span_next_word(&rest, ",")).size; first = false) {
        struct span key = span_next_word(&item, "=");
        if (item.size)
            item = (struct span){item.data + 1, item.size - 1};
        if (first && !item.size ? !parse_processor(layout, key, error)
                                : !parse_pair(layout, key, item, error))
            return false;
    }
    return true;
}

void put_lbr_layout(struct buffer *out, const struct lbr_layout *layout)
{
    put_format(out, "nr=%u,from=0x%x,to=0x%x,info=0x%x,format=%s", layout->depth, layout->from,
               layout->to, layout->info, format_names[layout->format]);
    if (layout->without_tsx)
        put_text(out, ",tsx=0");
    if (layout->format >= LBR_AMD)
        put_format(out, ",bits=%u", layout->address_bits);
}
