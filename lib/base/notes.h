/*
 * Everything that the user must be told. Whatever is lost, skipped or doubtful is counted in a
 * note. Notes of one kind add up and keep their earliest offset, so the result does not depend on
 * which worker saw what. A remark is a note that is just a sentence, about one table or one export.
 */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

enum severity {
    SEVERITY_INFO,    /* shown by `info` only */
    SEVERITY_WARNING, /* the results may be short or skewed */
    SEVERITY_DAMAGE,  /* the input is cut, unfinished or corrupt: not `complete`, and fails --strict
                       */
};

/* Printed as "TEXT: COUNT, first at offset OFFSET (DETAIL); ADVICE", less the parts it lacks. */
struct note_kind {
    const char *key; /* in JSON; unique */
    enum severity severity;
    const char *text;
    const char *advice;
};

#define NO_OFFSET UINT64_MAX

struct note {
    const struct note_kind *kind;
    u64 count; /* 0 for a plain statement */
    u64 whole; /* what the count is a share of, or 0 */
    u64 offset;
    char *detail;
};

/* All zero is empty. Not thread-safe: each worker has its own. */
struct notes {
    VEC(struct note) list; /* the gravest first, then by key; remarks in the order given */
};

void note(struct notes *notes, const struct note_kind *kind, u64 count, u64 offset);
PRINTF_LIKE(5, 6)
void note_detail(struct notes *notes, const struct note_kind *kind, u64 count, u64 offset,
                 const char *format, ...);

/* Counts `count` of `whole`, and is printed with the percentage. */
void note_share(struct notes *notes, const struct note_kind *kind, u64 count, u64 whole);

PRINTF_LIKE(2, 3) void remark(struct notes *notes, const char *format, ...);
/* "WHAT: 1,234" and then `ending`, unless the count is 0. */
void remark_count(struct notes *notes, const char *what, u64 count, const char *ending);
/* All remarks as one paragraph. Returns whether there are any. */
bool put_remarks(struct buffer *out, const struct notes *notes);

void notes_merge(struct notes *into, const struct notes *from);
/* Adds only the kinds that `into` lacks. */
void notes_merge_new(struct notes *into, const struct notes *from);
void notes_free(struct notes *notes);
bool notes_have_damage(const struct notes *notes);

/* The sentence, not yet escaped for any output. */
void put_note(struct buffer *out, const struct note *note);
