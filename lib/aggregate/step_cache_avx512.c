/* The step cache's loop once more, for the sixteen entries at a time that begin most stacks. */
#ifdef __x86_64__

#define HALVES_OF_AVX512
#include "aggregate/step_loop.h"

#define LOOP_FOR(name, details)                                                                  \
    WITH_AVX512 static u32 name##_avx512(struct step_cache *cache, struct scan_worker *worker,   \
                                         const struct sample *sample, u32 begin)                 \
    {                                                                                            \
        return add_stack(cache, worker, sample, begin, details, cache->avx2_loops.stack);        \
    }                                                                                            \
    WITH_AVX512 static size_t name##_series_avx512(                                              \
        struct step_cache *cache, struct scan_worker *worker, const struct stack_series *series, \
        size_t begin)                                                                            \
    {                                                                                            \
        return add_series(cache, worker, series, begin, details);                                \
    }

COMMON_DETAILS(LOOP_FOR)

struct step_loops avx512_step_loops(unsigned details)
{
#define BY_DETAILS(name, details) [details] = {name##_avx512, name##_series_avx512, HALVES},
    static const struct step_loops loops[EVERYTHING + 1] = {COMMON_DETAILS(BY_DETAILS)};
    return loops[details];
}

#endif
