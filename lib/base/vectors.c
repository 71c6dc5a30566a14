#include "base/vectors.h"

#ifdef __x86_64__

#if __has_include(<sys/platform/x86.h>)
#include <sys/platform/x86.h>
#endif

/*
 * glibc heeds GLIBC_TUNABLES, by which the narrower loops are tested. It is asked only about one
 * feature of each kind, because its test for AVX512VL shifts into the sign, which UBSan reports.
 */
#ifdef CPU_FEATURE_ACTIVE
#define IS_HIDDEN(feature) (!CPU_FEATURE_ACTIVE(feature))
#else
#define IS_HIDDEN(feature) false
#endif
#define HAS(name) __builtin_cpu_supports(name)

enum vectors widest_vectors(void)
{
    if (!HAS("avx2") || !HAS("bmi") || !HAS("bmi2") || IS_HIDDEN(AVX2))
        return VECTORS_PLAIN;
    /* VBMI2 is not used. It leaves out the first CPUs with AVX-512, which slow down for it. */
    bool has_avx512 = HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl") &&
                      HAS("avx512vbmi2");
    return has_avx512 && !IS_HIDDEN(AVX512F) ? VECTORS_AVX512 : VECTORS_AVX2;
}

#else

enum vectors widest_vectors(void)
{
    return VECTORS_PLAIN;
}

#endif
