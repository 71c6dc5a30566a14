/* A growable array of any type. All zero is empty. Pushing moves the items. */
#pragma once

#include "base/alloc.h"

#define VEC(type)                \
    struct {                     \
        __typeof__(type) *items; \
        size_t count;            \
        size_t capacity;         \
    }

static inline void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (LIKELY(items && needed <= *capacity))
        return items;
    *capacity = MAX(needed, *capacity * 2);
    return xreallocarray(items, *capacity, item_size);
}

#define vec_reserve(vec, needed) \
    ((vec)->items = vec_grow((vec)->items, &(vec)->capacity, needed, sizeof *(vec)->items))

#define vec_push(vec, ...)                              \
    do {                                                \
        __typeof__(*(vec)->items) pushed = __VA_ARGS__; \
        vec_reserve(vec, (vec)->count + 1);             \
        (vec)->items[(vec)->count++] = pushed;          \
    } while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

/* `item` is declared by the macro, and points at each element in turn. */
#define vec_each(item, vec)                                \
    for (__typeof__ (&*(vec)->items)(item) = (vec)->items; \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_sort(vec, compare)                                                \
    do {                                                                      \
        if ((vec)->count > 1)                                                 \
            qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare); \
    } while (0)

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
