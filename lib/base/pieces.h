/*
 * The parts of a feed that a first pass saw, for later passes to read in any order and on any
 * thread. A few are held in memory. Beyond that, a feed that can be made again is, and the pieces
 * of one that cannot go to a spool.
 */
#pragma once

#include "base/feed.h"
#include "base/spool.h"

struct pieces_setup {
    struct spool spool; /* `in_memory` limits the pieces that are held */
    /* Optional: the same feed from its start. */
    struct feed *(*reopen)(void *context);
    void *context;
    unsigned jobs;
    bool may_read_ahead; /* on a thread of its own, when the feed is made again */
};

struct pieces *pieces_new(const struct pieces_setup *setup);
void pieces_free(struct pieces *pieces);

/* For the pieces to come. */
void pieces_set_limit(struct pieces *pieces, u64 in_memory, const char *reason);

/* These two are for one thread, while nothing is borrowed. The feed is at the piece's start. */
bool pieces_add(struct pieces *pieces, const struct feed *feed, size_t size, size_t *number,
                struct error *error);
void pieces_drop(struct pieces *pieces, size_t number);

struct borrowed_piece {
    struct span bytes;
    struct buffer room; /* empty if the bytes are held anyway */
};

/* It is fastest in the order of the numbers. Give it back even if this fails. */
bool pieces_borrow(struct pieces *pieces, size_t number, struct borrowed_piece *borrowed,
                   struct error *error);
void pieces_give_back(struct pieces *pieces, struct borrowed_piece *borrowed);
