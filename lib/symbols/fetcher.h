/* Files from the debuginfod servers in $DEBUGINFOD_URLS. Nothing else ever uses the network. */
#pragma once

#include "base/notes.h"
#include "model/catalog.h"

struct fetcher;

enum fetched_kind {
    FETCH_EXECUTABLE,
    FETCH_DEBUG_FILE,
};

struct fetcher *fetcher_new(struct error *error);
void fetcher_free(struct fetcher *fetcher);

/* The path of a copy, which the caller frees; or NULL, as it is without a fetcher or an id. */
char *fetch(struct fetcher *fetcher, enum fetched_kind kind, const struct build_id *id);

void fetcher_explain(const struct fetcher *fetcher, struct notes *notes);
