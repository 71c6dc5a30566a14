/*
 * Follows the commonest packets for a sink that wants only counts: each costs a look-up in the run
 * cache and an addition, however many branches it stands for. Whatever is unusual goes back to the
 * walk, together with the branch that opened the current range.
 */
#pragma once

#include "decoders/pt/run_cache.h"
#include "decoders/pt/walk.h"

/* Takes TNT, TIP and timing packets from the scanner while it can. No event may be waiting. */
void follow_runs(struct flow *flow);
