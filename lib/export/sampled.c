#include "export/sampled.h"

static const struct stack_shape shape = {STACKS_WITH_LEAVES, TRAIT_INSTRUCTION, TRAIT_HISTORY};

struct taker {
    const struct usage *usage;
    u64 *all, *inside; /* by event */
    struct sampled sampled;
};

void sampled_request(struct export_run *run)
{
    stacks_require(run->shared.stacks, shape);
}

struct places {
    VEC(struct place) list;
};

static void list_place(void *places, UNUSED u32 event, struct place place,
                       UNUSED struct amount amount)
{
    vec_push(&((struct places *)places)->list, place);
}

void sampled_offer_places(struct export_run *run)
{
    struct places places = {0};
    if (code_filter_has_symbols(filter_of_code(run->filter)))
        stacks_visit_leaves(run->shared.stacks, shape, list_place, &places);
    code_filter_offer(filter_of_code(run->filter), places.list.items, places.list.count);
    vec_free(&places.list);
}

static bool is_accepted(const struct taker *taker, struct place place)
{
    return code_filter_accepts_place(filter_of_code(taker->usage->run->filter), place);
}

static void count_sample(void *context, u32 event, struct place place, struct amount amount)
{
    struct taker *taker = context;
    if (!is_accepted(taker, place))
        return;
    taker->all[event] += amount.samples;
    if (is_in_binary(taker->usage, place, &(u64){0}))
        taker->inside[event] += amount.samples;
}

static void take_sample(void *context, u32 event, struct place place, struct amount amount)
{
    struct taker *taker = context;
    struct address_pair sample = {.count = amount.samples};
    if (event != taker->sampled.event || !is_accepted(taker, place))
        return;
    if (is_in_binary(taker->usage, place, &sample.from))
        vec_push(&taker->sampled.addresses.list, sample);
    else
        taker->usage->unused[reason_of_place(taker->usage, place)] += amount.samples;
}

u64 count_plain_samples(const struct usage *usage)
{
    size_t events = usage->run->catalog->events.count;
    AUTO_FREE u64 *all = xcalloc(events, sizeof *all), *inside = xcalloc(events, sizeof *inside);
    stacks_visit_leaves(usage->run->shared.stacks, shape, count_sample,
                        &(struct taker){usage, all, inside});
    u64 count = 0;
    for (size_t event = 0; event < events; event++)
        count += inside[event];
    return count;
}

struct sampled take_plain_samples(struct usage *usage)
{
    struct export_run *run = usage->run;
    size_t events = run->catalog->events.count;
    AUTO_FREE u64 *all = xcalloc(events, sizeof *all), *inside = xcalloc(events, sizeof *inside);
    struct taker taker = {usage, all, inside};
    stacks_visit_leaves(run->shared.stacks, shape, count_sample, &taker);
    if (export_choose_event(run, inside, "samples in the binary", &taker.sampled.event))
        usage->used = inside[taker.sampled.event];
    else
        largest_event(run->catalog, all, &taker.sampled.event);
    stacks_visit_leaves(run->shared.stacks, shape, take_sample, &taker);
    sort_pairs(&taker.sampled.addresses);
    merge_pairs(&taker.sampled.addresses);
    return taker.sampled;
}
