/* Where results go: standard output, or the file of -o, which is replaced only when all went well.
 */
#pragma once

#include "base/output.h"
#include "cmd/command.h"
#include "cmd/replacement.h"
#include "render/render.h"

struct destination {
    struct output output;
    const char *name;
    char *target; /* NULL unless a regular file is being replaced */
    struct replacement replacement;
};

/* Refuses a file that the command line also names as something to read. */
bool destination_open(struct destination *destination, const struct arguments *arguments,
                      struct error *error);

/* Without `keep`, the target of -o stays as it was. A closed pipe is no error. */
bool destination_close(struct destination *destination, bool keep, struct error *error);

bool destination_is_terminal(const struct destination *destination);

/* The terminal's width and colours, or those of --width. */
bool destination_style(const struct destination *destination, const struct settings *settings,
                       struct text_style *style, struct error *error);
