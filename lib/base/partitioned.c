#include "base/partitioned.h"

#include <assert.h>

#include "base/huge.h"

enum {
    LOOK_AHEAD = 24
};

void partitioned_init(struct partitioned *table, size_t key_size, size_t entry_size)
{
    table->entry_size = entry_size;
    table->store = NULL;
    for (unsigned i = 0; i < PARTITIONS; i++) {
        table->partitions[i] = (struct partition){PTHREAD_MUTEX_INITIALIZER};
        hashmap_init(&table->partitions[i].counts, (unsigned)key_size / 8,
                     (unsigned)(entry_size - key_size) / 8);
    }
}

void partitioned_free(struct partitioned *table)
{
    for (unsigned i = 0; i < PARTITIONS; i++) {
        pthread_mutex_destroy(&table->partitions[i].lock);
        hashmap_free(&table->partitions[i].counts);
        if (!table->store)
            free(table->partitions[i].entries);
    }
    if (table->store)
        huge_free(table->store, table->store_size);
}

void partitioned_expect(struct partitioned *table, size_t most)
{
    table->store_size = (most + PARTITIONS) * table->entry_size;
    table->store_used = 0;
    if (table->store_size >= (size_t)2 * HUGE_PAGE)
        table->store = huge_reserve(table->store_size);
}

/* With room for one more, which hashmap_copy_out needs. */
static void *make_room(struct partitioned *table, struct partition *own, size_t count)
{
    size_t size = (count + 1) * table->entry_size;
    own->count = count;
    if (!table->store)
        return own->entries = xreallocarray(NULL, 1, size);
    size_t at = atomic_fetch_add(&table->store_used, size);
    assert(at + size <= table->store_size);
    return own->entries = (void *)(table->store + at);
}

void partitioned_seal(struct partitioned *table, unsigned partition)
{
    struct partition *own = &table->partitions[partition];
    if (own->counts.count)
        hashmap_copy_out(&own->counts, make_room(table, own, own->counts.count));
    hashmap_free(&own->counts);
}

void partitioned_seal_with(struct partitioned *table, unsigned partition, const void *entries,
                           size_t count)
{
    struct partition *own = &table->partitions[partition];
    hashmap_free(&own->counts);
    memcpy(make_room(table, own, count), entries, count * table->entry_size);
}

size_t partitioned_count(const struct partitioned *table)
{
    size_t count = 0;
    for (unsigned i = 0; i < PARTITIONS; i++)
        count += table->partitions[i].count + table->partitions[i].counts.count;
    return count;
}

void queues_init(struct partition_queues *queues, struct partitioned *table)
{
    size_t entry_size = table->entry_size;
    *queues = (struct partition_queues){
        table, entry_size, xreallocarray(NULL, (size_t)PARTITIONS * PARTITION_BATCH, entry_size)};
}

static ALWAYS_INLINE void add_batch(struct hashmap *shared, const hash_word *entries, size_t count,
                                    unsigned key_words, unsigned slot_words)
{
    size_t homes[PARTITION_BATCH];
    hashmap_reserve(shared, count);
    /* A copy, whose members stay in registers. */
    struct hashmap copy = *shared, *counts = &copy;
    /* An entry is added once so many later ones have been asked for, by when its slot has come. */
    for (size_t i = 0; i < count + LOOK_AHEAD; i++) {
        if (i < count)
            homes[i] = hashmap_home(counts, entries + i * slot_words, key_words, slot_words);
        if (i < LOOK_AHEAD)
            continue;
        const hash_word *entry = entries + (i - LOOK_AHEAD) * slot_words;
        hash_word *sums =
            hashmap_put_at(counts, homes[i - LOOK_AHEAD], entry, key_words, slot_words);
        for (unsigned word = key_words; word < slot_words; word++)
            sums[word - key_words] = add_saturating(sums[word - key_words], entry[word]);
    }
    *shared = copy;
}

void queues_flush_partition(struct partition_queues *queues, unsigned partition)
{
    struct partition *shared = &queues->table->partitions[partition];
    const void *entries =
        queues->entries + (size_t)partition * PARTITION_BATCH * queues->entry_size;
    size_t count = queues->lengths[partition];
    pthread_mutex_lock(&shared->lock);
    unsigned key_words = shared->counts.key_words, slot_words = shared->counts.slot_words;
    /* The commonest sizes get loops of their own, which the compiler unrolls. */
    if (key_words == 2 && slot_words == 4)
        add_batch(&shared->counts, entries, count, 2, 4);
    else if (key_words == 2 && slot_words == 6)
        add_batch(&shared->counts, entries, count, 2, 6);
    else
        add_batch(&shared->counts, entries, count, key_words, slot_words);
    pthread_mutex_unlock(&shared->lock);
    queues->lengths[partition] = 0;
}

void queues_flush(struct partition_queues *queues)
{
    for (unsigned partition = 0; partition < PARTITIONS; partition++)
        if (queues->lengths[partition])
            queues_flush_partition(queues, partition);
}

void queues_free(struct partition_queues *queues)
{
    free(queues->entries);
    queues->entries = NULL;
}
