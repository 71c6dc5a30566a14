/* Archives and compressions that bsdecode does not open, so that it can say what they are. */
#pragma once

#include "base/error.h"

/* Fails, with the command that unpacks it, if the bytes start as one of them does. */
bool refuse_archive(struct span bytes, struct error *error);
