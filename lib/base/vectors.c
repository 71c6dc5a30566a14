#include "base/vectors.h"

#ifdef __x86_64__

/* glibc's answer heeds GLIBC_TUNABLES, by which the narrower loops are tested. */
#if __has_include(<sys/platform/x86.h>)
#include <sys/platform/x86.h>
#define HAS(feature, name) CPU_FEATURE_ACTIVE(feature)
#else
#define HAS(feature, name) __builtin_cpu_supports(name)
#endif

enum vectors widest_vectors(void)
{
    if (!HAS(AVX2, "avx2") || !HAS(BMI1, "bmi") || !HAS(BMI2, "bmi2"))
        return VECTORS_PLAIN;
    /* VBMI2 is not used. It leaves out the first CPUs with AVX-512, which slow down for it. */
    bool has_avx512 = HAS(AVX512F, "avx512f") && HAS(AVX512BW, "avx512bw") &&
                      HAS(AVX512DQ, "avx512dq") && HAS(AVX512VL, "avx512vl") &&
                      HAS(AVX512_VBMI2, "avx512vbmi2");
    return has_avx512 ? VECTORS_AVX512 : VECTORS_AVX2;
}

#else

enum vectors widest_vectors(void)
{
    return VECTORS_PLAIN;
}

#endif
