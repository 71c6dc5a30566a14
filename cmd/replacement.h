/*
 * New content for a regular file. It is written to a draft, so that a run that fails leaves the
 * file as it was. The draft is renamed over the file if it can be made its equal; otherwise its
 * bytes are copied in, which keeps the file's owner, its access list and its other names.
 */
#pragma once

#include "base/error.h"

struct replacement {
    const char *target; /* borrowed */
    char *draft;        /* NULL if it has no name, and so must be copied */
    int fd;             /* of the draft */
};

/* `target` is no symbolic link, and need not exist. Returns 0 or an errno value. */
int replacement_begin(struct replacement *replacement, const char *target);

/* Returns 0 or an errno value. */
int replacement_commit(struct replacement *replacement);

/* Deletes the draft, if it is still there. */
void replacement_free(struct replacement *replacement);
