/* The command line, parsed against the option tables; and --help, made from the same tables. */
#pragma once

#include "cmd/command.h"

/* Long options are never abbreviated, so that a new one cannot break an old command line. */
bool parse_arguments(const struct command *command, int count, char **words,
                     struct arguments *arguments, struct error *error);
void arguments_free(struct arguments *arguments);

void put_help(struct buffer *out, const struct command *command);

/* A line of a two-column list in --help. */
void put_help_entry(struct buffer *out, const char *term, const char *description);
