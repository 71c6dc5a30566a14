/*
 * Source lines from DWARF. A compilation unit's table is read when it is first needed and copied
 * out of libdw, so that later lookups take no lock.
 */
#pragma once

#include "symbols/image.h"

/* The paths of source files, each kept once for all images. */
struct source_paths {
    pthread_mutex_t lock;
    struct pool pool;
};

bool image_line(struct image *image, u64 address, struct source_paths *paths,
                struct source_line *line);

void line_index_free(struct line_index *index);
