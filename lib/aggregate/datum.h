/* What lies at a data address: a part of a variable, or else some mapping. */
#pragma once

#include "base/buffer.h"
#include "model/worker.h"
#include "symbols/symbols.h"

/* Packed into a word, so that it can be part of a key. It is never all ones. */
typedef u64 datum;

/* The sample must have an address. This moves the worker's locator. */
datum find_datum(struct symbols *symbols, struct scan_worker *worker, const struct sample *sample);

/* counters+0x8, [heap], [stack], [anon], [kernel] or a path. False if nothing is known of it. */
bool put_datum(struct buffer *out, struct symbols *symbols, datum what);
/* The base name of the file that defines a variable; NULL for other data. */
const char *datum_file(const struct catalog *catalog, datum what);
/* The same datum without its offset. */
datum whole_datum(datum what);
