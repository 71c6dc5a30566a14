/*
 * What is it called on screen? A name is what JSON and perf's text give: it depends on the code
 * alone. A label is a name made just long enough to differ from the others that are shown with it.
 * So a labeller is first told all that will be shown, then settled, and then asked. One that has
 * been told nothing gives plain names, and can serve many threads.
 */
#pragma once

#include "base/map.h"
#include "symbols/resolve.h"

#define TRUNCATED_LABEL "[truncated]"
/* Follows the label of an inlined function where nothing else says so. */
#define INLINED_MARK " (inlined)"

/* NULL for code that has no name. */
const char *function_name(struct symbols *symbols, struct function function);
const char *function_raw_name(struct symbols *symbols, struct function function);

/* Whether they are one function, or one is an inlined copy of the other. */
bool is_one_in_source(struct symbols *symbols, struct function a, struct function b);

/* Of the location's frame in hand. It is quicker than by way of its function. */
const char *location_name(struct symbols *symbols, const struct location *location);

/* For a function that has a name, each form is longer than the one before, or equal to it. */
enum label_form {
    LABEL_NAME,
    LABEL_SIGNATURE, /* with parameters, or with Rust's generic arguments or hash */
    LABEL_ORIGIN,    /* and where it is defined: "parse [lexer.c@0x11a0]" */
};

void put_function_form(struct buffer *out, struct symbols *symbols, struct function function,
                       enum label_form form);

/* An order that depends only on the input and the symbol files. */
int compare_functions(struct function a, struct function b);

/* Paths must have equal pointers if they are equal. Each gives the part of itself that is shown. */
struct path_labels {
    MAP(const char *, const char *) tails;
};

/* Set `symbols`, and leave the rest zero. */
struct labeller {
    struct symbols *symbols;
    MAP(struct function, const char *) functions; /* NULL where the name is enough */
    struct path_labels modules, sources;
    struct pool texts;
};

void labeller_free(struct labeller *labeller);

/* Adds its module too. */
void labeller_add_function(struct labeller *labeller, struct function function);
void labeller_add_source(struct labeller *labeller, const char *path);
void labeller_settle(struct labeller *labeller);

/* The base name, with as many of the folders before it as are needed. */
const char *module_label(const struct labeller *labeller, u32 module);
/* Code without a name is "libfoo.so+0x1234" if it is one place or one function, and else
 * "[libfoo.so]". */
void put_function_label(struct buffer *out, const struct labeller *labeller,
                        struct function function);
/* symbol+0x12, or libfoo.so+0x1234 without one, or the bare address outside any file. */
void put_place_label(struct buffer *out, const struct labeller *labeller, struct place place);
/* file.c:12 */
void put_line_label(struct buffer *out, const struct labeller *labeller, struct source_line line);
