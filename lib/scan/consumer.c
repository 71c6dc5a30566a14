#include "scan/consumer.h"

#include "base/workers.h"

void consumer_init(struct consumer *consumer, const struct consumer_type *type, void *context,
                   unsigned jobs)
{
    *consumer = (struct consumer){type, context, jobs, xcalloc(jobs + 1, sizeof *consumer->states)};
}

void consumer_free(struct consumer *consumer)
{
    for (unsigned worker = 0; consumer->states && worker <= consumer->jobs; worker++)
        if (consumer->states[worker] && consumer->type->destroy)
            consumer->type->destroy(consumer->states[worker]);
    free(consumer->states);
    consumer->states = NULL;
}

bool consumer_was_fed(const struct consumer *consumer)
{
    for (unsigned worker = 0; worker <= consumer->jobs; worker++)
        if (consumer->states[worker])
            return true;
    return false;
}

/* Moves the states to the front, and returns how many there are. */
static unsigned gather_states(struct consumer *consumer)
{
    unsigned count = 0;
    for (unsigned worker = 0; worker <= consumer->jobs; worker++) {
        void *state = consumer->states[worker];
        consumer->states[worker] = NULL;
        if (state)
            consumer->states[count++] = state;
    }
    return count;
}

static void flush_state(void *context, UNUSED unsigned worker, size_t index)
{
    const struct consumer *consumer = context;
    consumer->type->flush(consumer->states[index]);
}

static void merge_pair(void *context, UNUSED unsigned worker, size_t pair)
{
    const struct consumer *consumer = context;
    void **states = &consumer->states[2 * pair];
    if (consumer->type->merge)
        consumer->type->merge(states[0], states[1]);
    if (consumer->type->destroy)
        consumer->type->destroy(states[1]);
    states[1] = NULL;
}

void *consumer_result(struct consumer *consumer)
{
    if (!consumer_was_fed(consumer))
        consumer->states[0] = consumer_new_state(consumer);
    unsigned count = gather_states(consumer);
    if (consumer->type->flush)
        run_parallel(consumer->jobs, count, flush_state, consumer);
    /* In pairs, so that n workers' states take log n rounds. */
    for (; count > 1; count = gather_states(consumer))
        run_parallel(consumer->jobs, count / 2, merge_pair, consumer);
    return consumer->states[0];
}
