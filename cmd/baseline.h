/*
 * A saved report names the options that decided its rows, so that `diff` can read a recording in
 * the same way, or say why the two do not compare.
 */
#pragma once

#include "cmd/session.h"
#include "diff/load.h"

void record_options(struct table *table, const struct settings *settings);

/* Gives the session the report's options that the command line lacks. Fails on a conflict. */
bool adopt_options(struct session *session, const struct saved_report *report, const char *path);

bool check_same_options(const struct saved_report *old, const struct saved_report *new,
                        struct error *error);
