/* Which vector instructions the hottest loops may use on this machine. */
#pragma once

#include "base/types.h"

/* Each includes those before it. */
enum vectors {
    VECTORS_PLAIN, /* what the compiler assumes */
    VECTORS_AVX2,
    VECTORS_AVX512,
};

enum vectors widest_vectors(void);

/*
 * Compile a loop once more as a WITH_ function, and call that if the machine has its vectors. Such
 * a machine is little-endian. Only such a function may call an _INLINE one of its kind or below.
 */
#ifdef __x86_64__
#include <immintrin.h>
#define AVX2_TARGET __attribute__((target("avx2,bmi,bmi2")))
#define AVX512_TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,bmi,bmi2")))
#else
#define AVX2_TARGET
#define AVX512_TARGET
#endif
#define WITH_AVX2 AVX2_TARGET __attribute__((noinline))
#define AVX2_INLINE AVX2_TARGET ALWAYS_INLINE
#define WITH_AVX512 AVX512_TARGET __attribute__((noinline))
#define AVX512_INLINE AVX512_TARGET ALWAYS_INLINE
