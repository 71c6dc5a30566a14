#include "unwind/walker.h"

/* No LBR that can keep a call stack is deeper. */
enum {
    DEEPEST_LBR = 32
};

static const struct note_kind truncated_note = {
    "truncated_stacks", SEVERITY_WARNING, "call stacks that were cut short",
    "their outermost callers are missing, so inclusive shares are too low"};

struct unwinder {
    struct symbols *symbols;
    unsigned jobs;
    bool keeps_skid;
    struct stack_walker **walkers; /* by worker, made on first use */
};

struct unwinder *unwinder_new(struct symbols *symbols, unsigned jobs)
{
    struct unwinder *unwinder = NEW(struct unwinder);
    *unwinder =
        (struct unwinder){symbols, jobs, .walkers = xcalloc(jobs, sizeof *unwinder->walkers)};
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    for (unsigned worker = 0; worker < unwinder->jobs; worker++) {
        struct stack_walker *walker = unwinder->walkers[worker];
        if (walker) {
            forget_rules(walker);
            vec_free(&walker->frames);
            free(walker);
        }
    }
    free(unwinder->walkers);
    free(unwinder);
}

void unwinder_keep_skid(struct unwinder *unwinder)
{
    unwinder->keeps_skid = true;
}

void unwinder_end_scan(struct unwinder *unwinder, struct notes *notes)
{
    u64 stacks = 0, truncated = 0;
    for (unsigned worker = 0; worker < unwinder->jobs; worker++) {
        struct stack_walker *walker = unwinder->walkers[worker];
        if (walker) {
            stacks += walker->stacks;
            truncated += walker->truncated_stacks;
            walker->stacks = walker->truncated_stacks = 0;
        }
    }
    if (notes && truncated)
        note_share(notes, &truncated_note, truncated, stacks);
}

static bool is_user(enum mode mode)
{
    return mode == MODE_USER || mode == MODE_GUEST_USER;
}

/* Returns the first user address, or 0. With `stops_at_user`, that is as far as it goes. */
static u64 walk_chain(struct stack_walker *walker, struct locator *locator,
                      const struct sample *sample, bool stops_at_user)
{
    u64 user_ip = 0;
    walker->is_truncated = (sample->has & HAS_CHAIN) && sample->chain.is_full;
    for (struct chain_entry entry = {0}; next_chain_entry(sample, &entry);) {
        if (!entry.is_return)
            locator_enter_mode(locator, sample, entry.mode);
        if (is_user(entry.mode) && !user_ip)
            user_ip = entry.address;
        if (is_user(entry.mode) && stops_at_user) {
            walker->is_truncated = false;
            break;
        }
        push_frame(walker, locator, entry.address, entry.mode, entry.is_return);
    }

    return user_ip;
}

/* Each entry is a call that has not returned, so its source is a call site and no return address.
 */
static void walk_calls(struct stack_walker *walker, struct locator *locator,
                       const struct sample *sample)
{
    u64 user_ip = walk_chain(walker, locator, sample, true);
    if (!walker->frames.count && (sample->has & HAS_IP)) {
        vec_push(&walker->frames, own_frame(locator, sample));
        if (!is_kernel_address(sample->ip))
            user_ip = sample->ip;
    }
    bool is_guest = mode_is_guest(sample->mode);
    enum mode user = is_guest ? MODE_GUEST_USER : MODE_USER;
    enum mode kernel = is_guest ? MODE_GUEST_KERNEL : MODE_KERNEL;
    locator_enter(locator, sample);
    bool has_leaf = walker->frames.count && vec_last(&walker->frames)->address == user_ip;
    if (user_ip && !has_leaf)
        push_frame(walker, locator, user_ip, user, false);
    has_leaf |= user_ip != 0;

    const struct branch_stack *stack = &sample->branches;
    u32 calls = 0;
    for (const struct branch *call = stack->entries; call < stack->entries + stack->count; call++) {
        if (branch_is_padding(call))
            continue;
        if (!has_leaf && !is_kernel_address(call->to))
            push_frame(walker, locator, call->to, user, false);
        has_leaf = true;
        push_frame(walker, locator, call->from, is_kernel_address(call->from) ? kernel : user,
                   false);
        calls++;
    }
    walker->is_truncated |= calls >= (stack->capacity ? stack->capacity : DEEPEST_LBR);
}

static void walk(const struct unwinder *unwinder, struct stack_walker *walker,
                 struct scan_worker *worker, const struct sample *sample)
{
    struct locator *locator = &worker->locator;
    walker->frames.count = 0;
    locator_enter(locator, sample);
    if ((sample->has & HAS_BRANCHES) && sample->branches.kind == STACK_CALLS &&
        sample->branches.count)
        walk_calls(walker, locator, sample);
    else if (!walk_chain(walker, locator, sample, false) && (sample->has & HAS_USER_STATE))
        walk_user_state(walker, worker, sample);
    else if (worker->machine->chain_has_link_register && !sample->chain.is_walked)
        repair_link_register(walker);

    if (!walker->frames.count)
        vec_push(&walker->frames, own_frame(locator, sample));
    else if (!unwinder->keeps_skid && (sample->has & (HAS_IP | HAS_PLACE)))
        repair_leaf(walker, locator, sample);
    locator_enter(locator, sample);
    if (worker->stack_state == STACK_IS_NEW) {
        walker->stacks += sample_has_stack(sample);
        walker->truncated_stacks += walker->is_truncated;
    }
}

struct stack walk_stack(struct unwinder *unwinder, struct scan_worker *worker,
                        const struct sample *sample)
{
    struct stack_walker **slot = &unwinder->walkers[worker->number];
    if (UNLIKELY(!*slot))
        (*slot = NEW(struct stack_walker))->symbols = unwinder->symbols;
    struct stack_walker *walker = *slot;
    if (worker->stack_state != STACK_IS_WALKED)
        walk(unwinder, walker, worker, sample);
    worker->stack_state = STACK_IS_WALKED;
    return (struct stack){walker->frames.items, walker->frames.count, walker->is_truncated};
}

u32 start_of_callers(const struct scan_worker *worker, const struct sample *sample)
{
    struct chain_entry leaf = {0};
    bool is_plain = (!worker->machine->chain_has_link_register || sample->chain.is_walked) &&
                    next_chain_entry(sample, &leaf) && leaf.address == sample->ip &&
                    leaf.mode == sample->mode && sample->mode != MODE_HYPERVISOR;
    return is_plain ? leaf.position : 0;
}

void unwinder_count_stack(struct unwinder *unwinder, struct scan_worker *worker, bool is_truncated)
{
    struct stack_walker *walker = unwinder->walkers[worker->number];
    if (walker && worker->stack_state == STACK_IS_NEW) {
        worker->stack_state = STACK_IS_COUNTED;
        walker->stacks++;
        walker->truncated_stacks += is_truncated;
    }
}
