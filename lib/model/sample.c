/* The names of the model's values. They are part of the JSON and CSV output. */
#include "model/sample.h"

const char *mode_name(enum mode mode)
{
    static const char *const names[MODE_COUNT] = {
        NULL, "kernel", "user", "hypervisor", "guest-kernel", "guest-user",
    };
    return names[mode];
}

const char *sample_kind_name(enum sample_kind kind)
{
    static const char *const names[KIND_COUNT] = {
        "sample", "flow",   "edge", "event",    "gap",        "mmap",   "comm", "fork",
        "exit",   "switch", "lost", "throttle", "unthrottle", "record", "path", "calls",
    };
    return names[kind];
}

u64 chain_marker_of(enum mode mode)
{
    static const u64 negated[MODE_COUNT] = {
        [MODE_UNKNOWN] = 1, [MODE_HYPERVISOR] = 32,     [MODE_KERNEL] = 128,
        [MODE_USER] = 512,  [MODE_GUEST_KERNEL] = 2176, [MODE_GUEST_USER] = 2560};
    return -negated[mode];
}

enum mode chain_marker_mode(u64 marker)
{
    switch (-marker) {
    case 32:
        return MODE_HYPERVISOR;
    case 128:
        return MODE_KERNEL;
    case 512:
    case 640: /* deferred user frames */
        return MODE_USER;
    case 2176:
        return MODE_GUEST_KERNEL;
    case 2560:
        return MODE_GUEST_USER;
    default:
        return MODE_UNKNOWN;
    }
}

const char *branch_type_name(enum branch_type type)
{
    static const char *const names[BRANCH_TYPE_COUNT] = {
        NULL,         "cond",    "uncond", "ind",       "call",       "ind_call",
        "ret",        "syscall", "sysret", "cond_call", "cond_ret",   "eret",
        "irq",        "serror",  "no_tx",  NULL,        "fault_algn", "fault_data",
        "fault_inst", "arch_1",  "arch_2", "arch_3",    "arch_4",     "arch_5",
    };
    return names[type];
}

const char *branch_speculation_name(u64 flags)
{
    static const char *const names[] = {NULL, "wrong-path", "none", "right-path"};
    return names[branch_speculation(flags)];
}

const char *branch_privilege_name(u64 flags)
{
    static const char *const names[8] = {NULL, "user", "kernel", "hypervisor"};
    return names[bits_of(flags, BRANCH_PRIVILEGE_SHIFT, 3)];
}

const char *memory_level_name(enum memory_level level)
{
    static const char *const names[LEVEL_COUNT] = {
        NULL,   "L1",          "fill-buffer", "L2",
        "L3",   "L4",          "peer-cache",  "remote-cache",
        "DRAM", "remote-DRAM", "PMEM",        "CXL",
        "IO",   "uncached",    "L0",          "memory-side-cache",
    };
    return names[level];
}

const char *snoop_name(enum snoop snoop)
{
    static const char *const names[] = {NULL, "none", "peer", "modified"};
    return names[snoop];
}
