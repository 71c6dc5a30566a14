#include "model/fields.h"

#include <string.h>

struct field_finder {
    struct field_sink sink;
    const char *name;
    struct field found;
};

static void look_at(struct field_sink *sink, const struct field *field)
{
    struct field_finder *finder = CONTAINER_OF(sink, struct field_finder, sink);
    if (field->name && !strcmp(field->name, finder->name))
        finder->found = *field;
}

struct field find_detail(const struct details *details, const char *name)
{
    struct field_finder finder = {{look_at}, name};
    details->describe(details->data, &finder.sink);
    return finder.found;
}
