#pragma once

#include "model/decoder.h"

/* Ends with NULL. */
extern const struct decoder *const all_decoders[];
