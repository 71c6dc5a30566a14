/* What a data source packet means, which each maker of cores decides. */
#pragma once

#include "base/types.h"

enum origin {
    ORIGIN_UNKNOWN,
    ORIGIN_L1,
    ORIGIN_L2,
    ORIGIN_PEER_CORE,
    ORIGIN_LOCAL_CLUSTER,
    ORIGIN_SYSTEM_CACHE,
    ORIGIN_PEER_CLUSTER,
    ORIGIN_OTHER_SOCKET,
    ORIGIN_DRAM,
    ORIGIN_REMOTE_DRAM,
    ORIGIN_UNCACHED,
    ORIGIN_COUNT,
};

struct data_source {
    enum origin origin;
    bool is_modified;
};

enum {
    SOURCE_CODES = 19
};

struct core {
    const char *name;
    u8 implementer;
    u16 part;
    const struct data_source *sources; /* SOURCE_CODES of them */
};

/* These give NULL for a core whose codes are not known. */
const struct core *core_with_midr(u64 midr);
const struct core *core_named(const char *name);
