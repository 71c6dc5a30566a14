/* What to call a time in which a thread was not traced. */
#pragma once

#include "aggregate/call_observer.h"

/* "[system call]", or by the event that caused it: "[local timer]". */
void put_pause_name(struct buffer *out, const struct traced_pause *pause);
