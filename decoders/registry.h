#pragma once

#include "model/decoder.h"

/* Ends with NULL. */
const struct decoder *const *all_decoders(void);
