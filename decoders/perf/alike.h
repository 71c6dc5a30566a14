/* Branch stacks are nearly always full, so most samples are laid out as the one before. */
#pragma once

#include "decoders/perf/chunk.h"
#include "decoders/perf/sample.h"

/*
 * Delivers the chunk's next records while they are like the last, which had this body. That must be
 * a simple sample that fitted, and that was delivered just as `parsed` holds it.
 */
void decode_alike(struct open_chunk *records, struct span body, struct parsed_sample *parsed,
                  u64 *clock, struct sink *sink);
