#include "symbols/frames.h"

struct stack_walker {
    struct symbols *symbols;
    VEC(struct frame) frames;
};

struct stack_walker *stack_walker_new(struct symbols *symbols)
{
    struct stack_walker *walker = NEW(struct stack_walker);
    walker->symbols = symbols;
    return walker;
}

void stack_walker_free(struct stack_walker *walker)
{
    if (!walker)
        return;
    vec_free(&walker->frames);
    free(walker);
}

static bool is_user(enum mode mode)
{
    return mode == MODE_USER || mode == MODE_GUEST_USER;
}

/* A guest's sample can have frames of the host's process that runs it, and the other way round. */
static void enter_mode(struct locator *locator, const struct sample *sample, enum mode mode)
{
    locator_select(locator, sample->has & HAS_PID ? sample->pid : -1, sample->moment,
                   mode_is_guest(mode));
}

static void push(struct stack_walker *walker, struct locator *locator, u64 address, enum mode mode,
                 bool is_return)
{
    /* A call can be the last thing in its mapping. */
    struct place place = locate(locator, address - is_return);
    place.offset += is_return;
    vec_push(&walker->frames, (struct frame){address, place, mode, is_return});
}

/* Returns the first user address, or 0. With `stops_at_user`, that is as far as it goes. */
static u64 walk_chain(struct stack_walker *walker, struct locator *locator,
                      const struct sample *sample, bool stops_at_user)
{
    enum mode mode = sample->mode;
    bool is_return = false;
    u64 user_ip = 0;
    for (u32 i = 0; (sample->has & HAS_CHAIN) && i < sample->chain.count; i++) {
        u64 address = sample->chain.addresses[i];
        if (address >= CHAIN_MARKERS) {
            mode = chain_marker_mode(address);
            enter_mode(locator, sample, mode);
            is_return = false;
            continue;
        }
        if (is_user(mode) && !user_ip)
            user_ip = address;
        if (is_user(mode) && stops_at_user)
            break;
        push(walker, locator, address, mode, is_return && address);
        is_return = true;
    }
    return user_ip;
}

static void push_own_instruction(struct stack_walker *walker, struct locator *locator,
                                 const struct sample *sample)
{
    vec_push(&walker->frames, (struct frame){sample->has & HAS_IP ? sample->ip : 0,
                                             locate_sample(locator, sample), sample->mode});
}

/* Each entry is a call that has not returned, so its source is a call site and no return address.
 */
static void walk_calls(struct stack_walker *walker, struct locator *locator,
                       const struct sample *sample)
{
    u64 user_ip = walk_chain(walker, locator, sample, true);
    if (!walker->frames.count && (sample->has & HAS_IP)) {
        push_own_instruction(walker, locator, sample);
        if (!is_kernel_address(sample->ip))
            user_ip = sample->ip;
    }
    bool is_guest = mode_is_guest(sample->mode);
    enum mode user = is_guest ? MODE_GUEST_USER : MODE_USER;
    enum mode kernel = is_guest ? MODE_GUEST_KERNEL : MODE_KERNEL;
    locator_enter(locator, sample);
    bool has_leaf = walker->frames.count && vec_last(&walker->frames)->address == user_ip;
    if (user_ip && !has_leaf)
        push(walker, locator, user_ip, user, false);
    has_leaf |= user_ip != 0;
    for (u32 i = 0; i < sample->branches.count; i++) {
        const struct branch *call = &sample->branches.entries[i];
        if (branch_is_padding(call))
            continue;
        if (!has_leaf && !is_kernel_address(call->to))
            push(walker, locator, call->to, user, false);
        has_leaf = true;
        push(walker, locator, call->from, is_kernel_address(call->from) ? kernel : user, false);
    }
}

struct frames walk_stack(struct stack_walker *walker, struct scan_worker *worker,
                         const struct sample *sample)
{
    struct locator *locator = &worker->locator;
    walker->frames.count = 0;
    locator_enter(locator, sample);
    if ((sample->has & HAS_BRANCHES) && sample->branches.kind == STACK_CALLS &&
        sample->branches.count)
        walk_calls(walker, locator, sample);
    else
        walk_chain(walker, locator, sample, false);
    if (!walker->frames.count)
        push_own_instruction(walker, locator, sample);
    locator_enter(locator, sample);
    return (struct frames){walker->frames.items, walker->frames.count};
}
