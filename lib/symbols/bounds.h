/* Where the functions of a stripped file start and end, which .eh_frame still says. */
#pragma once

#include "symbols/image.h"

/* Symbols that have no name, by start. */
struct bounds {
    VEC(struct symbol) list;
};

/* Leaves out the functions that start in one of `named`. The caller holds the image's lock. */
void bounds_add_image(struct bounds *bounds, const struct image *image, const struct symtab *named);
void bounds_seal(struct bounds *bounds);
const struct symbol *bounds_find(const struct bounds *bounds, u64 offset);
void bounds_free(struct bounds *bounds);
