#include "browse/question.h"

#include "query/filter.h"

bool is_filter_option(const char *name)
{
    for (const struct option_spec *filter = filter_options; filter->name; filter++)
        if (!strcmp(filter->name, name))
            return true;
    return false;
}

static size_t position_of(const struct question *question, const char *name)
{
    size_t at = 0;
    while (at < question->count && strcmp(question->options[at].name, name) != 0)
        at++;
    return at;
}

const char *question_get(const struct question *question, const char *name)
{
    size_t at = position_of(question, name);
    return at < question->count ? question->options[at].value : NULL;
}

void question_set(struct question *question, const char *name, const char *value)
{
    size_t at = position_of(question, name);
    if (value && at < MOST_QUESTION_OPTIONS) {
        question->options[at] = (struct setting){name, value};
        question->count += at == question->count;
    } else if (at < question->count) {
        question->count--;
        memmove(&question->options[at], &question->options[at + 1],
                (question->count - at) * sizeof *question->options);
    }
}

struct question question_for_view(const struct question *question, const struct view *view)
{
    struct question other = {view};
    for (size_t i = 0; i < question->count; i++) {
        struct setting option = question->options[i];
        if (is_filter_option(option.name) || !strcmp(option.name, "inline") ||
            !strcmp(option.name, "no-inline"))
            question_set(&other, option.name, option.value);
    }
    return other;
}

static bool has_options_of(const struct question *a, const struct question *b, const char *ignored)
{
    for (size_t i = 0; i < b->count; i++) {
        const char *name = b->options[i].name, *value = question_get(a, name);
        if (!(ignored && !strcmp(name, ignored)) && !(value && !strcmp(value, b->options[i].value)))
            return false;
    }
    return true;
}

bool same_question(const struct question *a, const struct question *b, const char *ignored)
{
    return a->view == b->view && has_options_of(a, b, ignored) && has_options_of(b, a, ignored);
}
