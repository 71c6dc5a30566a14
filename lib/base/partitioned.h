/*
 * One table of counters that all workers add to, so that its memory does not grow with their
 * number. It is cut into partitions with a lock each. A worker queues its additions by partition
 * and makes them a batch at a time, which keeps locks rare and lets cache misses overlap.
 *
 * The caller chooses the partition, and so can keep together the keys that it will fold together.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/hashmap.h"

enum {
    PARTITION_BITS = 6,
    PARTITIONS = 1 << PARTITION_BITS,
    PARTITION_BATCH = 96
};

struct partition {
    pthread_mutex_t lock;
    struct hashmap counts;
    hash_word *entries; /* in its place, once it is sealed */
    size_t count;
    u8 gap[64]; /* keeps neighbours' locks off one cache line */
};

struct partitioned {
    size_t entry_size; /* here too, where it can be read without a lock */
    struct partition partitions[PARTITIONS];
    /* Optional: where all sealed partitions lie. */
    u8 *store;
    size_t store_size;
    atomic_size_t store_used;
};

/* An entry is a key and then counters of 64 bits, which saturate. Both sizes are in bytes, and
 * whole words. */
void partitioned_init(struct partitioned *table, size_t key_size, size_t entry_size);
void partitioned_free(struct partitioned *table);
/* Before sealing, if it will end with at most so many entries: spares a large table its page
 * faults. */
void partitioned_expect(struct partitioned *table, size_t most);
/*
 * Once no more will be added to it: packs the partition's entries side by side, which takes half
 * the memory and is read faster. Partitions can be sealed in parallel.
 */
void partitioned_seal(struct partitioned *table, unsigned partition);
/* The same, but these entries take the place of its own. */
void partitioned_seal_with(struct partitioned *table, unsigned partition, const void *entries,
                           size_t count);
/* Once every queue has been flushed. */
size_t partitioned_count(const struct partitioned *table);

#define sealed_each(entry, table, partition)                                \
    for (const hash_word *(entry) = (table)->partitions[partition].entries, \
                         *entry##_end = sealed_end(table, partition);       \
         (entry) != entry##_end; (entry) += (table)->entry_size / sizeof(hash_word))

static inline const hash_word *sealed_end(const struct partitioned *table, unsigned partition)
{
    const struct partition *own = &table->partitions[partition];
    return own->count ? own->entries + own->count * (table->entry_size / sizeof(hash_word))
                      : own->entries;
}

static inline unsigned partition_of(u64 word)
{
    return (unsigned)(word * 0x9e3779b97f4a7c15 >> (64 - PARTITION_BITS));
}

/* One worker's additions that are still to be made. */
struct partition_queues {
    struct partitioned *table;
    size_t entry_size;
    u8 *entries;
    u8 lengths[PARTITIONS];
};

void queues_init(struct partition_queues *queues, struct partitioned *table);
void queues_flush_partition(struct partition_queues *queues, unsigned partition);
void queues_flush(struct partition_queues *queues);
void queues_free(struct partition_queues *queues);

/* Room for one entry, which the caller fills in. */
static inline void *queues_add(struct partition_queues *queues, unsigned partition)
{
    if (UNLIKELY(queues->lengths[partition] == PARTITION_BATCH))
        queues_flush_partition(queues, partition);
    size_t index = (size_t)partition * PARTITION_BATCH + queues->lengths[partition]++;
    return queues->entries + index * queues->entry_size;
}
