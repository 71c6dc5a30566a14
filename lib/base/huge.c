#include "base/huge.h"

#include <sys/mman.h>

void *huge_alloc(size_t size)
{
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        out_of_memory();
    madvise(block, size, MADV_HUGEPAGE);
    return block;
}

void huge_free(void *block, size_t size)
{
    munmap(block, size);
}
