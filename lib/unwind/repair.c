/* Recorded chains have entries that were no frames when the sampled instruction ran. */
#include "unwind/walker.h"

/* How far an instruction may lie before a call and still be taken to be in the same function. */
enum {
    NEARBY_CALL = 64
};

static void drop_frames(struct stack_walker *walker, size_t first, size_t count)
{
    struct frame *frames = walker->frames.items;
    walker->frames.count -= count;
    memmove(frames + first, frames + first + count,
            (walker->frames.count - first) * sizeof *frames);
}

static bool share_symbol(struct symbols *symbols, const struct frame *a, const struct frame *b)
{
    const struct symbol *symbol = symbols_function(symbols, frame_call_site(a));
    return symbol && symbol == symbols_function(symbols, frame_call_site(b));
}

/*
 * POWER's chain is the instruction, the link register, and then what the frames have saved. Once a
 * function has a frame, only one of the second and third is its return address: the third if it has
 * saved the register there, and else the second. Returns the one to drop, or 0.
 */
static size_t stale_entry(struct stack_walker *walker, const struct frame *frames, size_t count)
{
    const struct frame_rules *rules = rules_at(walker, frames[0].place);
    bool has_third = count > 2 && frames[2].is_return;
    if (rules && rules->has_frame)
        return rules->saves_return ? 1 : has_third ? 2 : 0;
    if (rules && !rules->saves_return)
        return 0;
    /* After a call, the register still points into the function that made it. */
    return share_symbol(walker->symbols, &frames[0], &frames[1]) ||
           (has_third && frames[1].address == frames[2].address);
}

void repair_link_register(struct stack_walker *walker)
{
    for (size_t i = 0; i + 1 < walker->frames.count; i++) {
        const struct frame *frames = &walker->frames.items[i];
        if (frames->is_return || !frames->address)
            continue;
        size_t stale =
            frames[1].is_return ? stale_entry(walker, frames, walker->frames.count - i) : 0;
        if (stale)
            drop_frames(walker, i + stale, 1);
        /* Each mode has one such start, and a hostile chain of many would take quadratic time. */
        if (frames->mode != MODE_KERNEL || i)
            break;
    }
    /* The kernel puts 0 in place of an entry that it can tell is stale. */
    for (size_t i = MIN(walker->frames.count, 3); i-- > 1;)
        if (!walker->frames.items[i].address && walker->frames.items[i].mode == MODE_KERNEL)
            drop_frames(walker, i, 1);
}

/* Whether the function of `own` made the call of `caller` while the interrupt was on its way. */
static bool made_call(struct symbols *symbols, const struct frame *own, const struct frame *caller)
{
    if (symbols_function(symbols, own->place))
        return share_symbol(symbols, own, caller);
    return own->place.module == caller->place.module &&
           caller->place.offset - own->place.offset <= NEARBY_CALL;
}

/* How many of the innermost frames are the interrupt's, and later than the exact instruction. */
static size_t skid_frames(const struct stack_walker *walker, const struct frame *own)
{
    const struct frame *frames = walker->frames.items;
    size_t first = 0, count = walker->frames.count;
    if (is_kernel_address(own->address) && !is_kernel_address(frames->address))
        return 0;
    while (!is_kernel_address(own->address) && first < count &&
           is_kernel_address(frames[first].address))
        first++;
    bool is_in_callee = first + 1 < count && !share_symbol(walker->symbols, own, &frames[first]) &&
                        made_call(walker->symbols, own, &frames[first + 1]);
    return MIN(first + 1 + is_in_callee, count);
}

void repair_leaf(struct stack_walker *walker, struct locator *locator, const struct sample *sample)
{
    struct frame own = own_frame(locator, sample);
    if (LIKELY(same_place(own.place, walker->frames.items->place)))
        return;
    /* Otherwise the chain was recorded without the mode that the sample is in. */
    if (sample->has & HAS_EXACT_IP)
        drop_frames(walker, 0, skid_frames(walker, &own));
    vec_push(&walker->frames, own);
    memmove(walker->frames.items + 1, walker->frames.items,
            (walker->frames.count - 1) * sizeof own);
    walker->frames.items[0] = own;
}
