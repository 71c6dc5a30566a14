/* Where a perf.data's records come from: a file, a directory, a wrapper or a pipe. */
#pragma once

#include "decoders/perf/perf.h"

enum likelihood probe_perf(const struct input *input);
/* Makes the first pass; over a pipe, perhaps only as far as its first batch. */
bool read_files(struct perf_data *perf, const struct open_request *request, struct error *error);
