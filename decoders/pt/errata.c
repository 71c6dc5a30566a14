#include "decoders/pt/errata.h"

#ifdef HAVE_LIBIPT
#include <intel-pt.h>

const bool knows_all_errata = true;

static unsigned errata_by_libipt(u16 family, u8 model)
{
    struct pt_errata errata;
    if (pt_cpu_errata(&errata, &(struct pt_cpu){pcv_intel, family, model}) < 0)
        return 0;
    return (errata.bdm64 ? ERRATUM_BRANCH_BEFORE_ABORT : 0) |
           (errata.skd007 ? ERRATUM_CUT_CYC : 0) | (errata.skd022 ? ERRATUM_FUP_AT_VM_ENTRY : 0);
}
#else
const bool knows_all_errata = false;

static unsigned errata_by_libipt(UNUSED u16 family, UNUSED u8 model)
{
    return 0;
}
#endif

/* The Xeons from Skylake on. libipt 2.0 does not know this erratum. */
static bool has_long_tma(u16 family, u8 model)
{
    static const u8 models[] = {0x55, 0x6a, 0x6c, 0x8f, 0xad, 0xae, 0xcf};
    return family == 6 ? memchr(models, model, sizeof models) != NULL : family == 19 && model == 1;
}

unsigned errata_of_cpu(u64 family, u64 model)
{
    if (family > UINT16_MAX || model > UINT8_MAX)
        return 0;
    return errata_by_libipt((u16)family, (u8)model) |
           (has_long_tma((u16)family, (u8)model) ? ERRATUM_LONG_TMA : 0);
}

const char *erratum_name(unsigned bit)
{
    static const char *const names[] = {"BDM64", "SKD007", "SKD022", "SKZ84"};
    return names[__builtin_ctz(bit)];
}
