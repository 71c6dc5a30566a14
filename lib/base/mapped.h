/* A file as one read-only mapping, so that a decoder sees plain bytes and can go back. */
#pragma once

#include "base/error.h"
#include "base/output.h"

struct mapped {
    struct span bytes;
    bool owned; /* false for bytes that the caller supplied */
};

bool mapped_from_fd(struct mapped *mapped, int fd, struct error *error);
void mapped_close(struct mapped *mapped);

/*
 * Keeps resident memory flat: call it with each stretch [begin, end) that has been read, and pages
 * well behind it are given back. They can still be read again.
 */
void mapped_release_behind(const struct mapped *mapped, size_t begin, size_t end);

/* Maps the pages of bytes that are about to be read. Prefetching from others is slow, and in vain.
 */
void mapped_prepare(struct span bytes);

/* Gives back the pages of [begin, end) at once. */
void mapped_release(const struct mapped *mapped, size_t begin, size_t end);

/*
 * Opens a path that came from a recording. Anything but a regular file fails without being opened,
 * since a FIFO would block and opening a device can have effects. Returns -1 and sets errno.
 */
int open_regular_file(const char *path);
