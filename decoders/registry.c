#include "decoders/registry.h"

extern const struct decoder perf_decoder, imc_decoder, ibs_decoder, pt_decoder, spe_decoder,
    lbr_decoder, tracepoint_decoder, edges_decoder;

const struct decoder *const all_decoders[] = {
    &perf_decoder, &imc_decoder,        &ibs_decoder,   &pt_decoder, &spe_decoder,
    &lbr_decoder,  &tracepoint_decoder, &edges_decoder, NULL,
};
