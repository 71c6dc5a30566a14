/* What the kernel's %p prints when letters follow it, as in %pI4. */
#pragma once

#include "base/buffer.h"

/* Whether the letters ask for what the pointer points to, in a form that is known here. */
bool prints_pointee(struct span letters);
/* False if there are too few bytes. */
bool put_pointee(struct buffer *out, struct span letters, struct span bytes, bool big_endian);
void put_joined_hex(struct buffer *out, struct span bytes, const char *separator);
