/* One sample as a line of JSON, or as text. */
#pragma once

#include "model/worker.h"

/* Renderers know nothing of symbol files, so names come through this. Called from all workers. */
struct namer {
    /* The function's name and the offset into it, or NULL. */
    const char *(*function)(void *context, struct place place, u64 *offset);
    void *context;
};

void dump_as_json(const struct namer *namer, struct scan_worker *worker,
                  const struct sample *sample, struct buffer *out);
void dump_as_text(const struct namer *namer, struct scan_worker *worker,
                  const struct sample *sample, struct buffer *out);

/* The heading of a text dump that is a table; otherwise nothing. */
void put_dump_heading(struct buffer *out, const struct recording *recording);

/* What the two formats share: the optional members that each prints as fields. */
void describe_members(const struct recording *recording, const struct sample *sample,
                      struct field_sink *sink);
void describe_branch_flags(const struct branch_stack *stack, u32 index, struct field_sink *sink);
void describe_details(const struct details *details, struct field_sink *sink);
