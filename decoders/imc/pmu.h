/* Samples of the trace_imc PMU in a perf.data, with or without the record as their RAW data. */
#pragma once

#include "model/decoder.h"

bool imc_claim(struct recording *recording, const struct open_request *request,
               const struct pmu_event *event, struct span first_raw, struct claim **claim,
               struct error *error);
