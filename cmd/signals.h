/* Abrupt ends: a signal, an input that shrinks under its mapping, no memory. Each says what it was.
 */
#pragma once

void catch_signals(void);

/* A file to delete if the run ends that way, or NULL. */
void delete_on_abort(const char *path);
