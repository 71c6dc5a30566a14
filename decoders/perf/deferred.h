/*
 * Since Linux 6.19 a call chain may end with a cookie, and its user frames follow in a record of
 * their own when the thread returns to user mode. That record nearly always lies in the sample's
 * chunk, which looks for it itself. Only the others are kept for the whole recording.
 */
#pragma once

#include "decoders/perf/chunk.h"

/* After finish_events: finds the records whose samples lie in other chunks. */
void index_deferred_chains(struct perf_data *perf);

/* Those of the chunk. The caller frees the map. */
struct deferred_chains deferred_chains_of(struct open_chunk records);
