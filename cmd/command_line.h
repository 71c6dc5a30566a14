/* A command for the user to run: quoted, printable, and folded as a shell would read it. */
#pragma once

#include "cmd/command.h"

struct command_line {
    struct buffer *out;
    size_t width, column; /* a width of 0 folds nothing */
};

/* Either part may be NULL. They stay on one line. */
void put_argument(struct command_line *line, const char *option, const char *value);
/* -i for each file, unless it is just the default one. */
void put_inputs(struct command_line *line, const struct arguments *arguments);
