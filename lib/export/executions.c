#include "export/executions.h"

#include "export/range_check.h"
#include "symbols/search.h"

const struct profile_rules exact_rules = {.check = CHECK_EXACTLY};

/* `from` is the address behind each, and `to` says whether its last instruction branched. */
static struct address_pairs list_ends(const struct address_pairs *ranges)
{
    struct address_pairs ends = {0};
    vec_reserve(&ends.list, ranges->list.count);
    vec_each (range, &ranges->list)
        vec_push(&ends.list, (struct address_pair){add_saturating(range->to, range->last_length),
                                                   range->last_length != 0, range->count});
    sort_pairs(&ends);
    return ends;
}

/* One sweep over the starts and the ends, with the count of the ranges that are under way. */
static void cut_blocks(struct executions *executions, const struct address_pairs *ranges)
{
    struct address_pairs ends = list_ends(ranges);
    const struct address_pair *start = ranges->list.items, *end = ends.list.items;
    const struct address_pair *no_start = start + ranges->list.count,
                              *no_end = end + ends.list.count;
    for (u64 running = 0, previous = 0; end < no_end;) {
        u64 cut = start < no_start ? MIN(start->from, end->from) : end->from;
        struct executed_block block = {previous, cut, running};
        for (; end < no_end && end->from == cut; end++) {
            running -= end->count;
            block.taken += end->to ? end->count : 0;
        }
        for (; start < no_start && start->from == cut; start++)
            running += start->count;
        if (block.count)
            vec_push(&executions->blocks, block);
        previous = cut;
    }
    vec_free(&ends.list);
}

static void list_sampled(struct executions *executions, const struct target *target,
                         const struct address_pairs *samples)
{
    vec_each (sample, &samples->list) {
        struct instruction instruction = {.length = 1};
        target_instruction(target, sample->from, &instruction);
        u64 end = add_saturating(sample->from, instruction.length);
        if (sample != vec_last(&samples->list))
            end = MIN(end, sample[1].from);
        vec_push(&executions->blocks, (struct executed_block){sample->from, end, sample->count});
    }
    executions->from_samples = true;
}

bool executions_make(struct executions *executions, struct export_run *run,
                     const struct profile_rules *rules, struct error *error)
{
    AUTO_PROFILE profile = {0};
    if (!profile_make(&profile, run, rules, error))
        return false;
    if (profile.samples.addresses.list.count)
        list_sampled(executions, run->target, &profile.samples.addresses);
    else
        cut_blocks(executions, &profile.ranges);
    executions->branches = profile.branches;
    profile.branches = (struct address_pairs){0};
    return executions->blocks.count ||
           fail(error, "the export would be empty: no instruction of %s is known to have run",
                run->target->path);
}

void executions_free(struct executions *executions)
{
    vec_free(&executions->blocks);
    vec_free(&executions->branches.list);
}

const struct executed_block *block_from(const struct executions *executions, u64 address)
{
    const struct executed_block *block = vec_floor(&executions->blocks, address);
    if (!block)
        return executions->blocks.count ? executions->blocks.items : NULL;
    return address < block->end ? block : block == vec_last(&executions->blocks) ? NULL : block + 1;
}

struct instruction_runs runs_of(const struct executions *executions, u64 address, u64 length)
{
    const struct executed_block *block = block_from(executions, address);
    if (!block || block->start > address)
        return (struct instruction_runs){0};
    return (struct instruction_runs){block->count,
                                     block->end - address <= length ? block->taken : 0};
}
