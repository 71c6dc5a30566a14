#include "aggregate/durations.h"

enum {
    RECENT_BITS = 10,
    TALLY_BITS = 12,
};

/*
 * Times are coarse, so most calls take just as long as an earlier one of their function. Such a
 * call cannot become the longest, and is only counted until its tally is needed for another.
 */
struct tally {
    struct function function;
    u64 duration;
    u64 begin; /* of the call that it was opened for, which is in the row already */
    u64 count, self;
    u32 row; /* from 1; 0 if it is not in use */
    u32 event;
    bool is_timed;
};

struct durations {
    struct interval_groups groups; /* first */
    /* Spares the making of a key where the function and the event are all of it. */
    struct recent_row {
        struct function function;
        u32 event, number;
    } recent[1 << RECENT_BITS];
    struct tally tallies[1 << TALLY_BITS];
};

static void *create(void *setup)
{
    struct durations *durations = NEW(struct durations);
    groups_init(&durations->groups.numbers, setup, 0, sizeof(size_t));
    return durations;
}

static u32 number_of_call(struct interval_groups *groups, struct scan_worker *worker,
                          const struct traced_call *call)
{
    u64 key[MAX_GROUP_WORDS];
    grouper_key_with_code(&groups->numbers.grouper, worker, call->origin,
                          (struct group_code){call->function}, key);
    return (u32)interval_row_number(groups, key);
}

static struct interval_row *row_of(struct durations *durations, struct scan_worker *worker,
                                   const struct traced_call *call)
{
    struct interval_groups *groups = &durations->groups;
    u64 hash = (call->function.offset + call->function.module) * 0x9e3779b97f4a7c15;
    struct recent_row *recent = &durations->recent[hash >> (64 - RECENT_BITS)];
    if (UNLIKELY(!recent->number || !same_function(recent->function, call->function) ||
                 recent->event != call->origin->event || groups->numbers.grouper.plain_keys))
        *recent = (struct recent_row){call->function, call->origin->event,
                                      number_of_call(groups, worker, call)};
    return &groups->rows.items[recent->number - 1];
}

/* Ties go to the earliest, so that it does not matter which worker saw which. */
static void keep_longest(struct interval_row *row, u64 duration, u64 time, i32 tid, i32 cpu)
{
    int order = !row->durations.count            ? 1
                : duration != row->durations.max ? COMPARE(duration, row->durations.max)
                : time != row->longest_time      ? COMPARE(row->longest_time, time)
                : tid != row->longest_tid        ? COMPARE(row->longest_tid, tid)
                                                 : COMPARE(row->longest_cpu, cpu);
    if (order > 0) {
        row->longest_time = time;
        row->longest_tid = tid;
        row->longest_cpu = cpu;
    }
}

static void add_call(struct interval_row *row, const struct traced_call *call)
{
    const struct sample *origin = call->origin;
    row->count++;
    row->unpaired += !call->has_ended;
    if (!call->has_ended || !(origin->has & HAS_TIME))
        return;
    if (call->duration >= row->durations.max)
        keep_longest(row, call->duration, origin->time, origin->has & HAS_TID ? origin->tid : -1,
                     origin->has & HAS_CPU ? origin->cpu : -1);
    histogram_add(&row->durations, call->duration);
    row->self = add_saturating(row->self, call->self);
}

static void take_call(void *context, struct scan_worker *worker, const struct traced_call *call)
{
    if (call->was_entered)
        add_call(row_of(consumer_state(context, worker), worker, call), call);
}

static void settle(struct durations *durations, struct tally *tally)
{
    if (!tally->count)
        return;
    struct interval_row *row = &durations->groups.rows.items[tally->row - 1];
    row->count += tally->count;
    if (tally->is_timed) {
        histogram_add_many(&row->durations, tally->duration, tally->count);
        row->self = add_saturating(row->self, tally->self);
    }
    tally->count = tally->self = 0;
}

static void open_tally(struct durations *durations, struct scan_worker *worker, struct tally *tally,
                       struct sample *origin, const struct paired_call *paired)
{
    set_origin(origin, worker, paired->begin, is_kernel_address(paired->address));
    struct traced_call call = {paired->function, origin, paired->duration,
                               paired->self,     true,   true};
    struct interval_row *row = row_of(durations, worker, &call);
    add_call(row, &call);
    if (durations->groups.numbers.grouper.plain_keys)
        return;
    settle(durations, tally);
    *tally = (struct tally){paired->function, paired->duration,
                            paired->begin,    .row = (u32)(row - durations->groups.rows.items) + 1,
                            origin->event,    origin->has & HAS_TIME};
}

static void take_paired(void *context, struct scan_worker *worker, struct sample *thread,
                        const struct paired_call *calls, size_t count)
{
    struct durations *durations = consumer_state(context, worker);
    bool is_timed = thread->has & HAS_TIME;
    u32 event = thread->event;
    for (const struct paired_call *call = calls; call < calls + count; call++) {
        u64 hash = (call->function.offset + (call->duration << 24)) * 0x9e3779b97f4a7c15;
        struct tally *tally = &durations->tallies[hash >> (64 - TALLY_BITS)];
        if (LIKELY(tally->row && same_function(tally->function, call->function) &&
                   tally->duration == call->duration && tally->event == event &&
                   tally->is_timed == is_timed && (call->begin > tally->begin || !is_timed))) {
            tally->count++;
            tally->self = add_saturating(tally->self, call->self);
        } else {
            open_tally(durations, worker, tally, thread, call);
        }
    }
}

static void flush(void *state)
{
    struct durations *durations = state;
    for (size_t i = 0; i < ARRAY_SIZE(durations->tallies); i++)
        settle(durations, &durations->tallies[i]);
}

static void merge(void *state, void *other)
{
    struct interval_groups *into = state, *from = other;
    groups_each (key, &from->numbers) {
        const struct interval_row *more =
            &from->rows.items[*(size_t *)groups_value(&from->numbers, key) - 1];
        size_t number = interval_row_number(into, key);
        struct interval_row *row = &into->rows.items[number - 1];
        row->count += more->count;
        row->unpaired += more->unpaired;
        row->self = add_saturating(row->self, more->self);
        if (more->durations.count)
            keep_longest(row, more->durations.max, more->longest_time, more->longest_tid,
                         more->longest_cpu);
        histogram_merge(&row->durations, &more->durations);
    }
}

const struct consumer_type durations_consumer = {
    .create = create, .flush = flush, .merge = merge, .destroy = interval_groups_destroy};

struct call_observer durations_observer(struct consumer *consumer)
{
    return (struct call_observer){consumer, take_call, take_paired};
}
