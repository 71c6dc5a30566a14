/*
 * libelf, libdw, jansson and the decompressors allocate for themselves. When that fails they report
 * a damaged file, quietly find no name, abort, or exit with status 1, which to a gate on `diff`
 * means a regression. Few have a hook for it, so the program stands in front of the allocator,
 * whichever one is loaded, and ends the run with the true cause.
 */
#include <dlfcn.h>
#include <stdatomic.h>

#include "base/alloc.h"

/* A sanitizer has an allocator of its own in the program. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || \
    __has_feature(memory_sanitizer)
#define IS_SANITIZED
#endif
#endif

#ifndef IS_SANITIZED

static void *(*next_malloc)(size_t);
static void *(*next_calloc)(size_t, size_t);
static void *(*next_realloc)(void *, size_t);

/*
 * The first allocation comes before there is a second thread. Older versions of dlsym allocate,
 * and can do without.
 */
static bool find_allocator(void)
{
    static atomic_flag is_searching = ATOMIC_FLAG_INIT;
    if (LIKELY(next_realloc))
        return true;
    if (atomic_flag_test_and_set(&is_searching))
        return false;
    next_malloc = dlsym(RTLD_NEXT, "malloc");
    next_calloc = dlsym(RTLD_NEXT, "calloc");
    next_realloc = dlsym(RTLD_NEXT, "realloc");
    return true;
}

static void *checked(void *block, u64 size)
{
    if (UNLIKELY(!block) && size && size <= LARGEST_PLAUSIBLE_BLOCK)
        out_of_memory();
    return block;
}

void *malloc(size_t size)
{
    return find_allocator() ? checked(next_malloc(size), size) : NULL;
}

void *calloc(size_t nmemb, size_t size)
{
    return find_allocator() ? checked(next_calloc(nmemb, size), multiply_saturating(nmemb, size))
                            : NULL;
}

void *realloc(void *ptr, size_t size)
{
    return find_allocator() ? checked(next_realloc(ptr, size), size) : NULL;
}

#endif
