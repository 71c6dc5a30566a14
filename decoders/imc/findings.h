/* What the first pass found, as the facts and notes that the user reads. */
#pragma once

#include "decoders/imc/index.h"

/* Fails if nothing in the file is a record or an empty slot. */
bool imc_report_findings(struct recording *recording, const struct imc_index *index,
                         const struct imc_rules *rules, struct error *error);
