/* What one `report` or `annotate` command asks, less the options that hold for the whole run. */
#pragma once

#include "views/view.h"

enum {
    MOST_QUESTION_OPTIONS = 32
};

/* It can be copied, since its strings are borrowed. */
struct question {
    const struct view *view; /* NULL for the summary */
    struct setting options[MOST_QUESTION_OPTIONS];
    size_t count;
};

bool is_filter_option(const char *name);

/* NULL if it was not given. */
const char *question_get(const struct question *question, const char *name);
/* A NULL value takes the option away. */
void question_set(struct question *question, const char *name, const char *value);

/* Another view of the same samples: it keeps the filters, and the choice of inlined functions. */
struct question question_for_view(const struct question *question, const struct view *view);

/* `ignored` names an option that may differ, or is NULL. */
bool same_question(const struct question *a, const struct question *b, const char *ignored);
