/* Snapshots of one buffer may hold the same bytes. They are lined up by their PSB packets. */
#pragma once

#include "auxtrace/trace.h"

overlap_finder snapshot_overlap;
