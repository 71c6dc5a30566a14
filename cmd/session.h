/*
 * What every command does around its own work: options in, recordings opened one after another,
 * warnings out, and an exit status. Functions that fail have printed why and set the status.
 */
#pragma once

#include "cmd/destination.h"
#include "cmd/progress.h"
#include "query/query.h"

struct session {
    const struct arguments *arguments;
    const struct settings *settings;
    struct settings amended; /* what `settings` points to after session_add_settings */
    struct pool amendments;
    enum status status;
    struct error error; /* scratch space for session_fail */
    struct catalog *catalog;
    struct symbols *symbols;
    struct unwinder *unwinder;
    struct filter *filter;
    struct open_request request;
    struct destination destination;
    struct output *output;
    struct progress progress;
    bool shows_progress;
    size_t unread_pipes;
    const struct recording *arriving; /* the one that was opened before its pipe ended */
    u64 buffer_size;
    struct notes notes; /* of the recordings that have been closed */
};

/* Call session_end whatever this returns. */
bool session_start(struct session *session, const struct arguments *arguments);
enum status session_end(struct session *session);

/* As if they had been on the command line. Only before the first recording is opened. */
bool session_add_settings(struct session *session, const struct settings *more,
                          struct error *error);

/* Prints session->error, and returns false. `path` may be NULL. */
bool session_fail(struct session *session, const char *path);

/* A file of the command line, which may be a feed. */
bool session_load(struct session *session, const char *path, struct input *input);

/* How a command reads a pipe. */
enum pace {
    PACE_WHOLE,   /* to its end at once, so it can be scanned any number of times */
    PACE_BATCHES, /* it may be left arriving */
    PACE_LIVE,    /* and its samples are printed as they come */
};

/* These return NULL on failure. The last takes over an input that is already open. */
struct recording *session_open(struct session *session, const char *path);
struct recording *session_open_at(struct session *session, const char *path, enum pace pace);
struct recording *session_open_input(struct session *session, const struct input *input,
                                     enum pace pace);

/* It has no filters yet. */
struct scan session_scan(struct session *session, struct recording *recording);

/* Prints the recording's notes of this severity or worse, and frees it. False if it failed. */
bool session_close(struct session *session, struct recording *recording, enum severity least);

struct query_setup session_query_setup(struct session *session);
struct query *session_query(struct session *session);

/* Opens each file of the command line, and hands `read` a scan of it. */
bool session_read(struct session *session, void (*read)(void *context, struct scan scan),
                  void *context);

/* The same, to run an query. */
bool session_analyse(struct session *session, struct query *query);

/*
 * Finishes one of its views. An input that has samples, but not the ones that the view needs, is a
 * failure; one that has none gives an empty table and a message.
 */
struct table *session_table(struct session *session, struct query *query, size_t index);
/* The same, without printing. `filter` is the query's. */
struct table *checked_table(struct query *query, size_t index, const struct filter *filter,
                            struct error *error);

/* The notes of all inputs and of their symbols, for a report. Call it once, after the last lookup.
 */
const struct notes *session_all_notes(struct session *session);

const char *why_nothing_found(const struct filter *filter, const struct totals *totals);
void session_say_nothing_found(const struct session *session, const struct totals *totals);
