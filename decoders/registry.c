#include "decoders/registry.h"

/* Weak while decoders are being added. */
extern const struct decoder perf_decoder __attribute__((weak)), imc_decoder __attribute__((weak)),
    ibs_decoder __attribute__((weak)), pt_decoder __attribute__((weak)),
    lbr_decoder __attribute__((weak)), tracepoint_decoder __attribute__((weak)),
    edges_decoder __attribute__((weak));

const struct decoder *const *all_decoders(void)
{
    const struct decoder *const known[] = {&perf_decoder, &imc_decoder, &ibs_decoder,
                                           &pt_decoder,   &lbr_decoder, &tracepoint_decoder,
                                           &edges_decoder};
    static const struct decoder *present[ARRAY_SIZE(known) + 1];
    for (size_t i = 0, count = 0; i < ARRAY_SIZE(known); i++)
        if (known[i])
            present[count++] = known[i];
    return present;
}
