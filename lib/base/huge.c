#include "base/huge.h"

#include <sys/mman.h>

static size_t rounded_up(size_t size)
{
    return (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
}

/* Only a whole, aligned huge page can be one, so the mapping is cut out of a larger one. */
void *huge_reserve(size_t size)
{
    size_t whole = rounded_up(size);
    u8 *block =
        mmap(NULL, whole + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        out_of_memory();
    size_t before = -(uintptr_t)block % HUGE_PAGE;
    if (before)
        munmap(block, before);
    munmap(block + before + whole, HUGE_PAGE - before);
    /* A table is a power of two of slots and one more, which is not worth a huge page. */
    madvise(block + before,
            size / HUGE_PAGE * HUGE_PAGE + (size % HUGE_PAGE > HUGE_PAGE / 2 ? HUGE_PAGE : 0),
            MADV_HUGEPAGE);
    return block + before;
}

void *huge_alloc(size_t size)
{
    u8 *block = huge_reserve(size);
    /* A table is read before it is written. That would map the shared page of zeros first, and
     * replacing it interrupts every other thread. */
    for (size_t at = 0; at < size; at += HUGE_PAGE)
        ((volatile u8 *)block)[at] = 0;
    return block;
}

void huge_free(void *block, size_t size)
{
    munmap(block, rounded_up(size));
}
