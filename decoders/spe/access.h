/* What the record of a load or a store says of the memory system. `core` may be NULL. */
#pragma once

#include "decoders/spe/cores.h"
#include "decoders/spe/record.h"
#include "model/access.h"

struct memory_access access_of(const struct spe_record *record, const struct core *core);

/* The same as the perf_mem_data_src that perf makes of it. */
u64 perf_data_source_of(const struct spe_record *record, const struct core *core);

/* The meaning of its data source packet, or NULL. */
const char *origin_name_of(const struct spe_record *record, const struct core *core);
