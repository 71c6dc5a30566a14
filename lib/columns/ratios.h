/* Quotients of events' totals: the well-known ones, and those that --ratio asks for. */
#pragma once

#include "base/settings.h"
#include "model/catalog.h"
#include "table/table.h"

/* Several where a name fits several, as `cycles` does on a hybrid CPU. Their totals add up. */
struct event_set {
    VEC(u32) list;
};

struct ratio {
    char *name, *title;
    enum column_type type;
    struct event_set dividend, divisor;
};

struct ratios {
    VEC(struct ratio) list;
};

/* Those of --ratio, in its order. Fails on one that does not name two events of the catalog. */
bool add_asked_ratios(struct ratios *ratios, const struct settings *settings,
                      const struct catalog *catalog, struct error *error);
/* IPC and the miss rates, for each pair of these events that counts the same code. */
void add_known_ratios(struct ratios *ratios, const struct catalog *catalog,
                      const struct event_set *events);
void ratios_free(struct ratios *ratios);
