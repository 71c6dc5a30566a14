/* A layout in words: a processor's name, KEY=VALUE pairs, or a name and pairs that amend it. */
#pragma once

#include "decoders/lbr/layout.h"

/* What the text leaves open stays 0, or LBR_FORMAT_UNKNOWN. Failures are usage errors. */
bool lbr_parse_spec(struct lbr_layout *layout, const char *text, struct error *error);
