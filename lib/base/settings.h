/*
 * Options as data. Decoders, views and commands each declare a table of options; the command line
 * is parsed against those tables into settings, which they then query by name.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* Tables end with an entry whose name is NULL. */
struct option_spec {
    const char *name;     /* without the dashes */
    const char *argument; /* what --help calls the value; NULL for a flag */
    const char *help;     /* NULL for an option of perf's that we lack: it is refused by name */
    char letter;          /* the short form, if any */
};

struct setting {
    const char *name;
    const char *value; /* "" for a flag */
};

struct settings {
    VEC(struct setting) given; /* in command-line order; the strings are borrowed */
};

/* The value last given, or NULL. */
const char *settings_get(const struct settings *settings, const char *name);

/* For options that may be repeated: start with *position at 0. NULL after the last. */
const char *settings_next(const struct settings *settings, const char *name, size_t *position);

/* Leaves *value alone if the option was not given. */
bool settings_number(const struct settings *settings, const char *name, u64 min, u64 max,
                     u64 *value, struct error *error);

/* The index of the value in `choices`, which ends with NULL. Left alone if not given. */
bool settings_choice(const struct settings *settings, const char *name, const char *const *choices,
                     unsigned *index, struct error *error);

/* A usage error for a `word` that is no valid `what`, with the nearest of `choices`. */
void explain_unknown_word(struct error *error, const char *what, struct span word,
                          const char *const *choices, size_t count);
