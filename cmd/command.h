/* A subcommand: its options, and the function that does its work. */
#pragma once

#include "base/buffer.h"
#include "base/settings.h"

enum status {
    STATUS_DONE = 0,
    STATUS_THRESHOLD = 1,
    STATUS_USAGE = 2,
    STATUS_INPUT = 3, /* unreadable input, damage under --strict, an empty export, a failed write */
};

/* Groups that many commands share. Every command also takes the decoders' and --jobs and the like.
 */
enum {
    TAKES_FILTERS = 1 << 0,
    TAKES_SYMBOLS = 1 << 1,
    TAKES_VIEWS = 1 << 2,
};

#define DEFAULT_FILE "perf.data"

struct arguments {
    struct settings settings;
    VEC(const char *) files;
    bool lacks_default_file; /* so standard input was taken in its place */
    bool passes_over_pipe;   /* the default file was taken, though standard input is a pipe */
    bool as_perf;            /* the program was started through a link named perf */
};

struct session;

struct command {
    const char *name;
    const char *usage; /* what follows the name */
    const char *summary;
    const struct option_spec *options; /* these hide shared options of the same name */
    unsigned takes;
    size_t max_files; /* 0: any number */
    /* If set, a bare word is a value of this option, and files are given by -i alone. */
    const char *operand_option;
    /* Optional: adds to --help, after the options. */
    void (*explain)(struct buffer *out);
    /* Fails through session_fail, which sets the exit status. */
    bool (*run)(struct session *session);
};
