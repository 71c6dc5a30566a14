#include "aggregate/sharing.h"

static bool has_data_address(const struct sample *sample)
{
    return (sample->has & HAS_ADDRESS) && sample->address;
}

/* A physical address joins the processes that share memory. */
static struct line_key line_of(const struct scan_worker *worker, const struct sample *sample)
{
    u64 mask = -worker->machine->cache_line;
    if (sample->memory->physical_address)
        return (struct line_key){SPACE_PHYSICAL, sample->memory->physical_address & mask};
    u32 pid = (u32)(sample->has & HAS_PID ? sample->pid : NO_ID);
    return (struct line_key){is_kernel_address(sample->address) ? SPACE_KERNEL : pid,
                             sample->address & mask};
}

/* What one worker found in either scan. It goes to `all` when the scan ends. */
struct sharing_worker {
    struct sharing *all;
    struct sharing own;
};

static void *create(void *sharing)
{
    struct sharing_worker *worker = NEW(struct sharing_worker);
    worker->all = sharing;
    return worker;
}

static void destroy(void *state)
{
    sharing_free(&((struct sharing_worker *)state)->own);
    free(state);
}

static u64 *event_count(struct sharing *sharing, size_t event)
{
    while (sharing->contended_by_event.count <= event)
        vec_push(&sharing->contended_by_event, 0);
    return &sharing->contended_by_event.items[event];
}

static void find_contention(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct sharing *own = &((struct sharing_worker *)state)->own;
    own->has_snoops |= sample->memory->load && sample->memory->snoop;
    if (!is_contended(sample->memory))
        return;
    if (!has_data_address(sample)) {
        own->without_address++;
        return;
    }
    ++*event_count(own, sample->event);
    ++*map_put(&own->contended, line_of(worker, sample));
}

static void count_access(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct sharing_worker *counter = state;
    const struct memory_access *access = sample->memory;
    struct line_key line = line_of(worker, sample);
    if (!has_data_address(sample) || !map_get(&counter->all->contended, line))
        return;
    u64 byte = sample->address & (worker->machine->cache_line - 1);
    bool contends = is_contended(access), is_timed = contends && access->has_latency;
    struct access_sums one = {
        .loads = access->load,
        .stores = access->store,
        .atomics = access->is_atomic && !access->store,
        .contended = contends,
        .hitm = contends && access->snoop == SNOOP_MODIFIED,
        .latency = is_timed ? access->latency : 0,
        .timed = is_timed,
        .size = access->size,
        .virtual_line = sample->address - byte,
        .data = find_datum(counter->all->symbols, worker, sample),
    };
    struct access_key key = {line, byte, place_key(locate_sample(&worker->locator, sample)),
                             sample->has & HAS_TID ? sample->tid : NO_ID,
                             sample->has & HAS_CPU ? sample->cpu : NO_ID};
    add_access_sums(map_put(&counter->own.accesses, key), &one);
}

void add_access_sums(struct access_sums *into, const struct access_sums *from)
{
    into->loads += from->loads;
    into->stores += from->stores;
    into->atomics += from->atomics;
    into->contended += from->contended;
    into->hitm += from->hitm;
    into->latency = add_saturating(into->latency, from->latency);
    into->timed += from->timed;
    into->size = MAX(into->size, from->size);
    into->virtual_line = MAX(into->virtual_line, from->virtual_line);
    into->data = MAX(into->data, from->data);
}

static void hand_over(void *state, UNUSED struct notes *notes)
{
    struct sharing_worker *worker = state;
    struct sharing *all = worker->all, *own = &worker->own;
    map_each (entry, &own->contended)
        *map_put(&all->contended, entry->key) += entry->value;
    map_reserve(&all->accesses, map_count(&own->accesses));
    map_each (entry, &own->accesses)
        add_access_sums(map_put(&all->accesses, entry->key), &entry->value);
    for (size_t event = 0; event < own->contended_by_event.count; event++)
        *event_count(all, event) += own->contended_by_event.items[event];
    all->without_address += own->without_address;
    all->has_snoops |= own->has_snoops;
    sharing_free(own);
    *own = (struct sharing){0};
}

const struct consumer_type contention_consumer = {
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_MEMORY,
    .create = create,
    .take = find_contention,
    .end_recording = hand_over,
    .destroy = destroy,
};

void sharing_scan_again(struct sharing *sharing, struct scan scan)
{
    if (!map_count(&sharing->contended))
        return;
    /* --symbol chooses the contended loads. Whoever else touches their lines is the answer. */
    struct consumer_type type = contention_consumer;
    type.take = count_access;
    type.ignores_selection = true;
    CLEANUP(consumer_free) struct consumer counter;
    consumer_init(&counter, &type, sharing, scan.jobs);
    scan.is_quiet = true;
    scan.derive = NULL;
    scan_samples(&scan, (struct consumer *[]){&counter}, 1);
}

static int compare_accesses(const void *left, const void *right)
{
    const struct access_key *a = left, *b = right;
    const u64 first[] = {a->line.space,         a->line.address, a->byte,    a->instruction.module,
                         a->instruction.offset, (u32)a->tid,     (u32)a->cpu};
    const u64 second[] = {b->line.space,         b->line.address, b->byte,    b->instruction.module,
                          b->instruction.offset, (u32)b->tid,     (u32)b->cpu};
    for (size_t i = 0; i < ARRAY_SIZE(first); i++)
        if (first[i] != second[i])
            return COMPARE(first[i], second[i]);
    return 0;
}

void sharing_seal(struct sharing *sharing)
{
    vec_reserve(&sharing->sorted, map_count(&sharing->accesses));
    map_each (entry, &sharing->accesses)
        vec_push(&sharing->sorted, (struct line_access){entry->key, entry->value});
    map_free(&sharing->accesses);
    vec_sort(&sharing->sorted, compare_accesses);
    vec_each (access, &sharing->sorted) {
        if (access == sharing->sorted.items ||
            access->key.line.space != access[-1].key.line.space ||
            access->key.line.address != access[-1].key.line.address)
            vec_push(&sharing->lines, (struct shared_line){access});
        vec_last(&sharing->lines)->count++;
    }
}

void sharing_free(struct sharing *sharing)
{
    map_free(&sharing->contended);
    map_free(&sharing->accesses);
    vec_free(&sharing->contended_by_event);
    vec_free(&sharing->sorted);
    vec_free(&sharing->lines);
}
