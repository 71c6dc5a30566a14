/* The program of docs/guide.md. It answers queries for cheap items; -DFIXED applies the fix. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef ITEMS
#define ITEMS 100000
#endif

static uint32_t prices[ITEMS], found[ITEMS];

static inline size_t keep_if_cheap(size_t count, uint32_t item, uint32_t limit)
{
#ifndef FIXED
    if (prices[item] < limit)
        found[count++] = item;
    return count;
#else
    found[count] = item;
    return count + (prices[item] < limit);
#endif
}

__attribute__((noinline)) static size_t find_cheap(uint32_t limit)
{
    size_t count = 0;
    for (uint32_t item = 0; item < ITEMS; item++)
        count = keep_if_cheap(count, item, limit);
    return count;
}

__attribute__((noinline)) static uint64_t add_up(size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += prices[found[i]];
    return total;
}

__attribute__((noinline)) static uint64_t answer_query(uint32_t limit)
{
    return add_up(find_cheap(limit)) / 100;
}

int main(int argc, char **argv)
{
    uint64_t seed = 1, total = 0;
    for (size_t item = 0; item < ITEMS; item++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        prices[item] = (uint32_t)(seed >> 33) % 1000;
    }
    for (long query = argc > 1 ? strtol(argv[1], NULL, 10) : 5000; query > 0; query--)
        total += answer_query(400 + (uint32_t)query % 200);
    printf("%llu\n", (unsigned long long)total);
    return 0;
}
