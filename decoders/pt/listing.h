/* `dump --packets`: a line for each packet, as text or as JSON. */
#pragma once

#include "decoders/pt/source.h"

/* Serves as a source's `list`. */
void list_packets(struct source *source, size_t number, bool json, struct buffer *out,
                  struct notes *notes);
