#include "decoders/spe/cores.h"

static const struct data_source arm[SOURCE_CODES] = {
    [0] = {ORIGIN_L1},
    [8] = {ORIGIN_L2},
    [9] = {ORIGIN_PEER_CORE},
    [10] = {ORIGIN_LOCAL_CLUSTER},
    [11] = {ORIGIN_SYSTEM_CACHE},
    [12] = {ORIGIN_PEER_CLUSTER},
    [13] = {ORIGIN_OTHER_SOCKET},
    [14] = {ORIGIN_DRAM},
};

static const struct data_source ampere[SOURCE_CODES] = {
    [0] = {ORIGIN_PEER_CORE}, [3] = {ORIGIN_SYSTEM_CACHE}, [5] = {ORIGIN_OTHER_SOCKET},
    [7] = {ORIGIN_DRAM},      [8] = {ORIGIN_L1},           [9] = {ORIGIN_L2},
};

static const struct data_source hisilicon[SOURCE_CODES] = {
    [0] = {ORIGIN_PEER_CORE},    [1] = {ORIGIN_PEER_CORE, true},
    [2] = {ORIGIN_SYSTEM_CACHE}, [3] = {ORIGIN_SYSTEM_CACHE, true},
    [4] = {ORIGIN_PEER_CLUSTER}, [5] = {ORIGIN_PEER_CLUSTER, true},
    [6] = {ORIGIN_OTHER_SOCKET}, [7] = {ORIGIN_OTHER_SOCKET, true},
    [8] = {ORIGIN_DRAM},         [9] = {ORIGIN_REMOTE_DRAM},
    [13] = {ORIGIN_UNCACHED},    [16] = {ORIGIN_L2},
    [17] = {ORIGIN_L2, true},    [18] = {ORIGIN_L1},
};

static const struct core cores[] = {
    {"neoverse-n1", 0x41, 0xd0c, arm},   {"neoverse-n2", 0x41, 0xd49, arm},
    {"neoverse-v1", 0x41, 0xd40, arm},   {"neoverse-v2", 0x41, 0xd4f, arm},
    {"neoverse-v3", 0x41, 0xd84, arm},   {"cortex-a78c", 0x41, 0xd4b, arm},
    {"cortex-a715", 0x41, 0xd4d, arm},   {"cortex-a720", 0x41, 0xd81, arm},
    {"cortex-a720ae", 0x41, 0xd89, arm}, {"cortex-a725", 0x41, 0xd87, arm},
    {"cortex-x1", 0x41, 0xd44, arm},     {"cortex-x1c", 0x41, 0xd4c, arm},
    {"cortex-x3", 0x41, 0xd4e, arm},     {"cortex-x4", 0x41, 0xd82, arm},
    {"cortex-x925", 0x41, 0xd85, arm},   {"ampereone", 0xc0, 0xac4, ampere},
    {"hip12", 0x48, 0xd06, hisilicon},
};

const struct core *core_with_midr(u64 midr)
{
    for (size_t i = 0; i < ARRAY_SIZE(cores); i++)
        if (cores[i].implementer == bits_of(midr, 24, 8) && cores[i].part == bits_of(midr, 4, 12))
            return &cores[i];
    return NULL;
}

const struct core *core_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(cores); i++)
        if (!strcmp(cores[i].name, name))
            return &cores[i];
    return NULL;
}
