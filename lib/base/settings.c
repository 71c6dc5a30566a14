#include "base/settings.h"

#include "base/text.h"

const char *settings_next(const struct settings *settings, const char *name, size_t *position)
{
    while (*position < settings->given.count) {
        const struct setting *setting = &settings->given.items[(*position)++];
        if (!strcmp(setting->name, name))
            return setting->value;
    }
    return NULL;
}

const char *settings_get(const struct settings *settings, const char *name)
{
    const char *last = NULL;
    size_t position = 0;
    for (const char *value; (value = settings_next(settings, name, &position));)
        last = value;
    return last;
}

bool settings_number(const struct settings *settings, const char *name, u64 min, u64 max,
                     u64 *value, struct error *error)
{
    const char *text = settings_get(settings, name);
    if (text && (!parse_u64(span_of(text), 0, value) || *value < min || *value > max))
        return fail_usage(error, "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                          name, min, max, text);
    return true;
}

bool settings_choice(const struct settings *settings, const char *name, const char *const *choices,
                     unsigned *index, struct error *error)
{
    const char *text = settings_get(settings, name);
    if (!text)
        return true;
    unsigned count = 0;
    for (; choices[count]; count++) {
        if (!strcmp(text, choices[count])) {
            *index = count;
            return true;
        }
    }
    AUTO_FREE char *what = xasprintf("--%s", name);
    explain_unknown_word(error, what, span_of(text), choices, count);
    return false;
}

void explain_unknown_word(struct error *error, const char *what, struct span word,
                          const char *const *choices, size_t count)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        bool abbreviates = word.size && !strncmp(choices[i], (const char *)word.data, word.size);
        size_t distance = abbreviates ? 1 : edit_distance(word, span_of(choices[i]));
        if (distance < least) {
            least = distance;
            nearest = choices[i];
        }
    }
    AUTO_BUFFER message = {0};
    put_format(&message, "unknown %s '%.*s'", what, (int)MIN(word.size, 200), word.data);
    if (nearest)
        put_format(&message, "; did you mean '%s'?", nearest);
    for (size_t i = 0; i < count && count > 1 && count <= 24; i++)
        put_format(&message, "%s%s%s", i ? ", " : " (one of: ", choices[i],
                   i + 1 < count ? "" : ")");
    error_set(error, true, "%s", buffer_text(&message));
}
