/* Making long text fit a screen. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/pool.h"

/* The texts that would be shortened to one and the same. */
struct lookalikes {
    const char *first;
    size_t common; /* the bytes that they all start with; SIZE_MAX while there is only the first */
};

/* Knows the texts of one column, so that those which differ stay different. All zero knows none. */
struct shortener {
    struct pool texts;
    MAP(const char *, struct lookalikes) by_short_form;
};

/* All texts must be valid UTF-8. */
void shortener_add(struct shortener *shortener, struct span text, size_t width);
void shortener_free(struct shortener *shortener);

/*
 * Template arguments go first, the innermost before the outer ones, and then the start of the name:
 * its end has the function and the offset. If another text would then read the same, the part where
 * they begin to differ is kept.
 */
void put_shortened(struct buffer *out, const struct shortener *shortener, struct span text,
                   size_t width);

/*
 * Printable, folded between words at `width` (0: never), and ended with a newline. The text starts
 * at column `start`, and its later lines at `indent`.
 */
void put_wrapped(struct buffer *out, struct span text, size_t start, size_t indent, size_t width);
