/* The step cache's loop once more, for the sixteen entries at a time that begin most stacks. */
#ifdef __x86_64__

#define HALVES_OF_AVX512
#include "aggregate/step_loop.h"

#define LOOP_FOR(name, details)                                                                \
    WITH_AVX512 static u32 name##_avx512(struct step_cache *cache, struct scan_worker *worker, \
                                         const struct sample *sample, u32 begin)               \
    {                                                                                          \
        return add_stack(cache, worker, sample, begin, details, cache->avx2_loop);             \
    }

COMMON_DETAILS(LOOP_FOR)

step_loop *avx512_step_loop(unsigned details)
{
#define BY_DETAILS(name, details) [details] = name##_avx512,
    static step_loop *const loops[EVERYTHING + 1] = {COMMON_DETAILS(BY_DETAILS)};
    return loops[details];
}

#endif
