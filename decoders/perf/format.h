/* The numbers of the perf.data format. They are spelled out because files outgrow any one header.
 */
#pragma once

#include "base/types.h"

enum record_type {
    RECORD_MMAP = 1,
    RECORD_LOST = 2,
    RECORD_COMM = 3,
    RECORD_EXIT = 4,
    RECORD_THROTTLE = 5,
    RECORD_UNTHROTTLE = 6,
    RECORD_FORK = 7,
    RECORD_READ = 8,
    RECORD_SAMPLE = 9,
    RECORD_MMAP2 = 10,
    RECORD_AUX = 11,
    RECORD_ITRACE_START = 12,
    RECORD_LOST_SAMPLES = 13,
    RECORD_SWITCH = 14,
    RECORD_SWITCH_CPU_WIDE = 15,
    RECORD_NAMESPACES = 16,
    RECORD_KSYMBOL = 17,
    RECORD_BPF_EVENT = 18,
    RECORD_CGROUP = 19,
    RECORD_TEXT_POKE = 20,
    RECORD_AUX_OUTPUT_HW_ID = 21,
    RECORD_CALLCHAIN_DEFERRED = 22,
    KERNEL_RECORD_END,

    /* Written by the perf tool; these have no trailer. */
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE = 65,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_ID_INDEX = 69,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_AUXTRACE_ERROR = 72,
    RECORD_STAT = 76,
    RECORD_EVENT_UPDATE = 78,
    RECORD_TIME_CONV = 79,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    TOOL_RECORD_END = 87,

    RECORD_SIMPLEPERF_SPLIT = 32772,
    RECORD_SIMPLEPERF_SPLIT_END = 32773,
    RECORD_SIMPLEPERF_TRACING_DATA = 32777,
};

enum {
    SMALLEST_ATTR = 64,
    RECORD_HEADER_SIZE = 8,
    AUXTRACE_RECORD_SIZE = 48,
    MAX_RECORD_SIZE = 1 << 16
};

/* The upper bits of `misc` mean different things in different records. */
enum {
    MISC_MODE = 7,
    MISC_MAP_TIMEOUT = 1 << 12,
    MISC_MMAP_DATA = 1 << 13,
    MISC_EXEC = 1 << 13,
    MISC_SWITCH_OUT = 1 << 13,
    MISC_EXACT_IP = 1 << 14,
    MISC_MMAP_BUILD_ID = 1 << 14,
    MISC_PREEMPTED = 1 << 14,
    MISC_BUILD_ID_SIZE = 1 << 15,
    MISC_FILTERED_BY_BPF = 1 << 15,
};

enum {
    SAMPLE_IP = 1 << 0,
    SAMPLE_TID = 1 << 1,
    SAMPLE_TIME = 1 << 2,
    SAMPLE_ADDR = 1 << 3,
    SAMPLE_READ = 1 << 4,
    SAMPLE_CALLCHAIN = 1 << 5,
    SAMPLE_ID = 1 << 6,
    SAMPLE_CPU = 1 << 7,
    SAMPLE_PERIOD = 1 << 8,
    SAMPLE_STREAM_ID = 1 << 9,
    SAMPLE_RAW = 1 << 10,
    SAMPLE_BRANCH_STACK = 1 << 11,
    SAMPLE_REGS_USER = 1 << 12,
    SAMPLE_STACK_USER = 1 << 13,
    SAMPLE_WEIGHT = 1 << 14,
    SAMPLE_DATA_SRC = 1 << 15,
    SAMPLE_IDENTIFIER = 1 << 16,
    SAMPLE_TRANSACTION = 1 << 17,
    SAMPLE_REGS_INTR = 1 << 18,
    SAMPLE_PHYS_ADDR = 1 << 19,
    SAMPLE_AUX = 1 << 20,
    SAMPLE_CGROUP = 1 << 21,
    SAMPLE_DATA_PAGE_SIZE = 1 << 22,
    SAMPLE_CODE_PAGE_SIZE = 1 << 23,
    SAMPLE_WEIGHT_STRUCT = 1 << 24,
    SAMPLE_KNOWN_BITS = 25,

    /* The fields that other records repeat at their end, if the attr has sample_id_all. */
    SAMPLE_TRAILER =
        SAMPLE_TID | SAMPLE_TIME | SAMPLE_ID | SAMPLE_STREAM_ID | SAMPLE_CPU | SAMPLE_IDENTIFIER,
    /* The one-word fields with which a sample starts. */
    SAMPLE_LEADING = SAMPLE_TRAILER | SAMPLE_IP | SAMPLE_ADDR | SAMPLE_PERIOD,
};

enum {
    READ_TIME_ENABLED = 1 << 0,
    READ_TIME_RUNNING = 1 << 1,
    READ_ID = 1 << 2,
    READ_GROUP = 1 << 3,
    READ_LOST = 1 << 4,
    READ_KNOWN_BITS = 5,
};

enum {

    BRANCH_FILTER_ANY = 1 << 3,
    BRANCH_FILTER_KINDS = 0xf << 4 | 1 << 10 | 1 << 12 | 1 << 13,
    BRANCH_FILTER_CALL_STACK = 1 << 11,
    BRANCH_FILTER_HW_INDEX = 1 << 17,
    BRANCH_FILTER_COUNTERS = 1 << 19,
};

enum {
    TYPE_HARDWARE,
    TYPE_SOFTWARE,
    TYPE_TRACEPOINT,
    TYPE_CACHE,
    TYPE_RAW,
    TYPE_BREAKPOINT
};

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OSRELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_NRCPUS = 7,
    FEATURE_CPUDESC = 8,
    FEATURE_CPUID = 9,
    FEATURE_CMDLINE = 11,
    FEATURE_EVENT_DESC = 12,
    FEATURE_PMU_MAPPINGS = 16,
    FEATURE_GROUP_DESC = 17,
    FEATURE_DIR_FORMAT = 24,
    FEATURE_CPU_PMU_CAPS = 28,
    FEATURE_PMU_CAPS = 31,
    FEATURE_E_MACHINE = 33,
    FEATURE_KNOWN_END = 35,
    FEATURE_SIMPLEPERF_FILES = 128,
    FEATURE_SIMPLEPERF_META = 129,
    FEATURE_SIMPLEPERF_FILES_2 = 132,
    FEATURE_END = 256,
};

/* A member of a 64-bit C bit-field. A big-endian compiler fills those from the top. */
static inline u64 bit_field(u64 word, unsigned position, unsigned width, bool big_endian)
{
    return bits_of(word, big_endian ? 64 - position - width : position, width);
}

static inline size_t words_size(u64 bits)
{
    return 8 * (size_t)__builtin_popcountll(bits);
}
