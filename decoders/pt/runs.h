/*
 * Follows the commonest packets for a sink that wants only counts: each costs a look-up in the run
 * cache and an addition, however many branches it stands for. Whatever is unusual goes back to the
 * walk, together with the branch that opened the current range. A sink that wants only calls gets
 * each run's transfers, and just the number of the instructions between them.
 */
#pragma once

#include "decoders/pt/run_cache.h"
#include "decoders/pt/walk.h"

/* Takes TNT, TIP and timing packets from the scanner while it can. No event may be waiting. */
void count_runs(struct flow *flow);

/* The same for a sink that wants only calls. It must come straight after a TNT or a TIP, so that no
 * event is waiting. */
void log_runs(struct flow *flow);
