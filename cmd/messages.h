/* Everything that goes to standard error. Any of it may quote a trace, so all of it is escaped. */
#pragma once

#include "base/notes.h"
#include "cmd/command.h"

/* "bsdecode: ..." */
PRINTF_LIKE(1, 2) void print_message(const char *format, ...);

/* Returns the exit status that the error calls for. `path` may be NULL. */
enum status print_error(const char *path, const struct error *error);

/* Those of this severity or worse. `path` may be NULL. */
void print_notes(const char *path, const struct notes *notes, enum severity least);

/* A line for each. */
void print_remarks(const struct notes *remarks);
/* How messages name an input. */
const char *display_path(const char *path);
