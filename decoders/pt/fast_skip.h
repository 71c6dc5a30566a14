/*
 * Nearly all of a trace is PAD, TNT-8, TIP, MTC and short CYC packets. A reader that wants only
 * events needs no more from them than the last IP and the time, so it need not parse them one by
 * one.
 */
#pragma once

#include "decoders/pt/clock.h"
#include "decoders/pt/scanner.h"

/* Stops at any other packet, or near the window's end. Not for use inside a PEBS block. */
void fast_skip_packets(struct scanner *scanner, struct clock *clock, const struct timing *timing);
