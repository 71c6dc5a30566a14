#include "export/cores.h"

#include "model/event_name.h"

enum {
    LISTED_EVENTS = 6
};

void cores_join(struct joined_cores *cores, const struct catalog *catalog,
                const struct filter *filter)
{
    for (u32 event = (u32)cores->leaders.count; event < catalog->events.count; event++) {
        vec_push(&cores->leaders, event);
        vec_push(&cores->names, catalog->events.items[event]);
        if (!filter_accepts_event(filter, event))
            continue;
        AUTO_BUFFER text = {0};
        put_event_of_any_core(&text, split_event_name(catalog->events.items[event]));
        const char *common = pool_intern(&cores->pool, span_of(buffer_text(&text)));
        u32 *leader = map_put(&cores->by_name, common);
        if (*leader) {
            cores->leaders.items[event] = *leader - 1;
            cores->names.items[*leader - 1] = common;
        } else {
            *leader = event + 1;
        }
    }
}

const u32 *cores_leaders(const struct joined_cores *cores)
{
    for (u32 event = 0; event < cores->leaders.count; event++)
        if (cores->leaders.items[event] != event)
            return cores->leaders.items;
    return NULL;
}

void cores_remark(const struct joined_cores *cores, const struct catalog *catalog,
                  struct notes *remarks)
{
    AUTO_BUFFER text = {0};
    size_t joined = 0;
    for (u32 event = 0; event < cores->leaders.count; event++) {
        u32 leader = cores->leaders.items[event];
        if (leader != event && joined++ < LISTED_EVENTS)
            put_format(&text, "%s%s with %s", joined > 1 ? ", " : "", catalog->events.items[leader],
                       catalog->events.items[event]);
    }
    if (joined > LISTED_EVENTS)
        put_format(&text, " and %zu more", joined - LISTED_EVENTS);
    if (joined)
        remark(remarks, "added up the kinds of core: %s; --event chooses one", buffer_text(&text));
}

void cores_free(struct joined_cores *cores)
{
    vec_free(&cores->leaders);
    vec_free(&cores->names);
    map_free(&cores->by_name);
    pool_free(&cores->pool);
}
