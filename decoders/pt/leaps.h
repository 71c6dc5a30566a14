/*
 * Follows the commonest packets for a sink that wants only calls. Most branches stay in their
 * function, and such a sink needs just the number of their instructions. From a given block, the
 * outcomes in a TNT always lead the same way, so that stretch is found once, as a leap. Whatever is
 * unusual goes back to the walk.
 */
#pragma once

#include "decoders/pt/walk.h"

struct leap_cache *leap_cache_new(void);
void leap_cache_free(struct leap_cache *cache);

/* Takes TNT, TIP and timing packets from the scanner while it can. It must come straight after a
 * TNT or a TIP, so that no event is waiting. */
void follow_leaps(struct flow *flow);
