/* Abrupt ends: a signal, an input that shrinks under its mapping, no memory. Each says what it was.
 */
#pragma once

#include "base/types.h"

/* Also makes a closed standard descriptor harmless. Call it before anything is opened. */
void catch_signals(void);

/* A file to delete if the run ends that way, or NULL. */
void delete_on_abort(const char *path);

/* Runs first if the run ends that way, so it must be safe in a signal handler. May be NULL. */
void call_on_abort(void (*rescue)(const void *context), const void *context);
/* Has it also run on a crash, and on the other signals that kill without a word. */
void catch_crashes(void);

/*
 * Ctrl-C is how `perf record -o - | bsdecode ...` is ended. Both get the signal, and perf then
 * writes out what it holds. So while a pipe is still to be read, the first one only gets a message.
 */
void survive_one_interrupt(bool survives);
