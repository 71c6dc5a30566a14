/* Which MSRs hold a processor's branch records, and in what format. */
#pragma once

#include "base/error.h"
#include "decoders/lbr/readings.h"

enum {
    MAX_LBR_DEPTH = 64
};

/* Up to 7, the number in IA32_PERF_CAPABILITIES. */
enum lbr_format {
    LBR_32_BIT,
    LBR_LINEAR,
    LBR_EFFECTIVE,
    LBR_FLAGS,
    LBR_FLAGS_TSX,
    LBR_INFO_TSX,
    LBR_CYCLES,
    LBR_INFO,
    LBR_ARCH,
    LBR_AMD,
    LBR_BRS,
    LBR_FORMAT_UNKNOWN,
};

#define MSR_LBR_SELECT 0x1c8U
#define MSR_LBR_TOS 0x1c9U
#define MSR_PERF_CAPABILITIES 0x345U
#define MSR_ARCH_LBR_CONTROL 0x14ceU
#define MSR_ARCH_LBR_DEPTH 0x14cfU
#define MSR_AMD_LBR_SELECT 0xc000010eU
#define MSR_AMD_BRANCH_CONTROL 0xc000010fU

struct lbr_layout {
    u32 depth;
    u32 from, to, info; /* the MSRs of slot 0; 0 if there are none */
    enum lbr_format format;
    bool without_tsx;  /* the transaction bits mean nothing */
    bool double_abort; /* Haswell records an abort twice */
    u32 address_bits;  /* AMD */
};

enum lbr_register {
    LBR_FROM,
    LBR_TO,
    LBR_INFO_REGISTER,
    LBR_REGISTER_COUNT,
};

static inline bool lbr_is_ring(const struct lbr_layout *layout)
{
    return layout->format < LBR_ARCH;
}

static inline bool lbr_has_info(const struct lbr_layout *layout)
{
    return layout->format == LBR_INFO_TSX || layout->format == LBR_INFO ||
           layout->format == LBR_ARCH;
}

/* False if the MSR is in none of the layout's slots. */
bool lbr_locate(const struct lbr_layout *layout, u32 msr, enum lbr_register *kind, u32 *slot);

/* On some known processor. */
bool is_usual_from_register(u32 msr);
bool is_usual_slot_register(u32 msr);

/* From `option` or else the file's own layout line, completed from the readings. */
bool lbr_choose_layout(struct lbr_layout *layout, const char *option,
                       const struct readings *readings, struct error *error);

const char *lbr_format_name(enum lbr_format format);
/* As --lbr-layout takes it. */
void put_lbr_layout(struct buffer *out, const struct lbr_layout *layout);
