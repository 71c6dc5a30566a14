/* A file, pipe or standard input that the user named, with any gzip, zstd or xz wrapper undone. */
#pragma once

#include "base/inflate.h"
#include "base/mapped.h"

struct input {
    const char *path; /* borrowed; "-" is standard input */
    struct mapped content;
    bool is_directory; /* and so has no content */
    enum compression wrapper;
    /* If the wrapper is cut or corrupt, the content is what came before that. */
    char *damage;
    u64 damage_offset;
};

/* Whether its end comes only when another process says so. */
bool input_is_pipe(const char *path);

/* Messages do not name the file: the caller does. */
bool input_open(struct input *input, const char *path, struct error *error);
void input_close(struct input *input);
