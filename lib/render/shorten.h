/* Making long text fit a screen. */
#pragma once

#include "base/buffer.h"

/*
 * Template arguments go first, the innermost before the outer ones, and then the start of the name:
 * its end has the function and the offset. `text` must be valid UTF-8.
 */
void put_shortened(struct buffer *out, struct span text, size_t width);

/*
 * Printable, folded between words at `width` (0: never), and ended with a newline. The text starts
 * at column `start`, and its later lines at `indent`.
 */
void put_wrapped(struct buffer *out, struct span text, size_t start, size_t indent, size_t width);
