/* Turns a chunk's packets into events, gaps and, if they are wanted, branches. */
#pragma once

#include "decoders/pt/source.h"

/* Serves as a source's `decode`. */
void interpret_chunk(struct source *source, size_t number, struct sink *sink);
