/* The browser works nothing out. The program answers its questions as the commands would. */
#pragma once

#include "browse/question.h"
#include "columns/sources.h"
#include "render/render.h"
#include "scan/scan.h"

struct query_answer {
    struct question question;
    struct table *table;         /* NULL for the summary */
    struct source_files sources; /* of a listing */
    struct totals totals;
    struct notes notes;    /* on the recordings, the symbols and the filters */
    const char *why_empty; /* NULL if there is something to show */
    size_t users;          /* the cache keeps it while there are any */
    bool is_kept;          /* and for good, for its totals */
};

struct answerer {
    struct symbols *symbols;
    const char *title; /* of the recordings */

    /*
     * Is called on a thread of its own, for one question at a time. `hooks` has the members for
     * progress and cancelling. Returns NULL on failure, and if it was cancelled.
     */
    struct query_answer *(*answer)(struct answerer *answerer, const struct question *question,
                                   struct scan hooks, struct error *error);
    void (*release)(struct query_answer *answer);
    void (*print_summary)(const struct query_answer *answer, const struct text_style *style,
                          struct output *output);
    /* The command line that asks it, printable, and folded at `width` unless that is 0. */
    void (*put_command)(const struct answerer *answerer, struct buffer *out,
                        const struct question *question, size_t width);
};
