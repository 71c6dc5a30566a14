/*
 * Allocation that does not fail. Sizes are bounded by the input before they get here, so a refusal
 * means that the machine is out of memory, and no caller could do better than stop.
 */
#pragma once

#include <stdarg.h>
#include <stdlib.h>

#include "base/types.h"

/* Defined by the program: the library neither prints nor exits. */
_Noreturn void out_of_memory(void);

/* If a larger block or mapping is refused, it is the file that called for it that gets the blame.
 */
#define LARGEST_PLAUSIBLE_BLOCK UINT32_MAX

#define ALLOCATOR __attribute__((returns_nonnull, warn_unused_result))

ALLOCATOR void *xcalloc(size_t count, size_t size);
ALLOCATOR void *xcalloc_aligned(size_t alignment, size_t size);
ALLOCATOR void *xreallocarray(void *block, size_t count, size_t size);
ALLOCATOR char *xstrdup(const char *text);
ALLOCATOR char *xspandup(struct span text);
ALLOCATOR PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);

ALLOCATOR PRINTF_LIKE(1, 0) char *xvasprintf(const char *format, va_list arguments);

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
/* For a type that needs more alignment than malloc gives. */
#define NEW_ALIGNED(type) ((type *)xcalloc_aligned(_Alignof(type), sizeof(type)))

static inline void free_pointer(void *variable)
{
    free(*(void **)variable);
}

/* Frees a local pointer when it leaves scope. */
#define AUTO_FREE CLEANUP(free_pointer)
