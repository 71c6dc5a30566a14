#include "symbols/frames.h"

#include "symbols/store.h"
#include "symbols/unwind.h"

enum {
    MAX_CACHED_PLACES = 1 << 16,
    START_CODE_SIZE = 128,
};

static const struct note_kind unwind_notes[UNWIND_RESULT_COUNT] = {
    [UNWIND_STACK_ENDED] = {"unwind_short_stack", SEVERITY_WARNING,
                            "call stacks deeper than the recorded copy of the stack",
                            "record more of it, as with --call-graph dwarf,65528"},
    [UNWIND_NO_FILE] = {"unwind_missing_file", SEVERITY_WARNING,
                        "call stacks not unwound past code whose file was not read",
                        "unwinding needs every binary: see --binary and --symfs"},
    [UNWIND_NO_RULES] = {"unwind_no_information", SEVERITY_WARNING,
                         "call stacks not unwound past code that has no unwind information"},
    [UNWIND_LOST] = {"unwind_failed", SEVERITY_WARNING,
                     "call stacks whose unwinding did not lead to a caller"},
    [UNWIND_UNSUPPORTED] = {"unwind_unsupported", SEVERITY_WARNING,
                            "call stacks not unwound, for want of x86 or aarch64 registers"},
};

static const struct note_kind guessed_note = {
    "unwind_frame_pointer", SEVERITY_WARNING,
    "call stacks that may lack frames, where only the frame pointer led to a caller"};

struct stack_walker {
    struct symbols *symbols;
    VEC(struct frame) frames;
    struct hashmap rules; /* by place: whether it was looked up, and its frame_rules or NULL */
};

struct stack_walker *stack_walker_new(struct symbols *symbols)
{
    struct stack_walker *walker = NEW(struct stack_walker);
    walker->symbols = symbols;
    hashmap_init(&walker->rules, 2, 2);
    return walker;
}

static void free_rules(struct stack_walker *walker)
{
    hashmap_each (slot, &walker->rules)
        frame_rules_free((struct frame_rules *)slot[3]);
    hashmap_free(&walker->rules);
}

void stack_walker_free(struct stack_walker *walker)
{
    if (!walker)
        return;
    free_rules(walker);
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

static const struct frame_rules *rules_at(struct stack_walker *walker, struct place place)
{
    if (walker->rules.count == MAX_CACHED_PLACES) {
        free_rules(walker);
        hashmap_init(&walker->rules, 2, 2);
    }
    u64 *cached = hashmap_put(&walker->rules, (u64[]){place.module, place.offset});
    if (!cached[0]) {
        u64 address;
        struct image *image = symbols_image(walker->symbols, place, &address);
        cached[0] = true;
        cached[1] = image ? (uintptr_t)image_frame_rules(image, address) : 0;
    }
    return (const struct frame_rules *)cached[1];
}

/* Some linkers describe no stubs. An x86 stub pushes only when it binds lazily, 11 bytes in. */
static bool is_at_stub_entry(struct symbols *symbols, const struct image *image, struct place place)
{
    const struct symbol *symbol = symbols_function(symbols, place);
    const char *suffix = symbol ? strrchr(symbol->raw_name, '@') : NULL;
    return suffix && !strcmp(suffix, "@plt") &&
           (image->file->machine == EM_AARCH64 || place.offset - symbol->start < 11);
}

static enum unwind_result step_without_rules(struct stack_walker *walker, struct unwinding *state,
                                             struct place place, bool *guessed)
{
    u64 address;
    const struct image *image = symbols_image(walker->symbols, place, &address);
    enum module_kind kind = catalog_module(walker->symbols->catalog, place.module)->kind;
    if (!image && kind != MODULE_KIND_JIT)
        return kind == MODULE_KIND_FILE ? UNWIND_NO_FILE : UNWIND_LOST;
    if (image && image->file->is_debug_only)
        return UNWIND_NO_FILE;
    if (image && !state->is_return && is_at_stub_entry(walker->symbols, image, place))
        return unwind_from_entry(state);
    /* The dynamic linker's first instructions, for one, have no rules to say that nothing called
     * them. */
    if (image && image->file->entry && state->is_return &&
        address - image->file->entry < START_CODE_SIZE)
        return UNWIND_OUTERMOST;
    enum unwind_result result = unwind_by_frame_pointer(state);
    *guessed |= result == UNWIND_STEPPED;
    return result;
}

static enum unwind_result unwind(struct stack_walker *walker, struct locator *locator,
                                 struct unwinding *state, bool *guessed)
{
    push(walker, locator, state->pc, MODE_USER, false);
    for (;;) {
        struct place place = frame_call_site(vec_last(&walker->frames));
        const struct frame_rules *rules = rules_at(walker, place);
        /* A signal handler returns to the start of a trampoline that never called it. */
        if (rules && rules->is_signal)
            vec_last(&walker->frames)->is_return = false;
        enum unwind_result result = rules ? unwind_by_rules(state, rules)
                                          : step_without_rules(walker, state, place, guessed);
        if (result != UNWIND_STEPPED)
            return result;
        if (is_kernel_address(state->pc) ||
            locate(locator, state->pc - state->is_return).module == MODULE_UNKNOWN)
            return rules ? UNWIND_LOST : UNWIND_NO_RULES;
        push(walker, locator, state->pc, MODE_USER, state->is_return);
    }
}

/* perf records the kernel's frames as a chain, and leaves the rest to be unwound. */
static void walk_user_state(struct stack_walker *walker, struct scan_worker *worker,
                            const struct sample *sample)
{
    const struct user_state *user = sample->user_state;
    const struct recording *recording = worker->recording;
    /* A kernel thread has no user registers, and registers alone were not recorded for this. */
    if (!user->register_mask || (!user->stack.size && !(sample->has & HAS_CHAIN)))
        return;
    if (!walker->frames.count && (sample->has & HAS_IP) && is_kernel_address(sample->ip))
        push_own_instruction(walker, &worker->locator, sample);
    enter_mode(&worker->locator, sample, MODE_USER);
    struct unwinding state;
    bool guessed = false;
    enum unwind_result result =
        unwinding_start(&state, recording->machine, recording->big_endian, user)
            ? unwind(walker, &worker->locator, &state, &guessed)
            : UNWIND_UNSUPPORTED;
    if (result != UNWIND_OUTERMOST)
        note(worker->notes, &unwind_notes[result], 1, NO_OFFSET);
    else if (guessed)
        note(worker->notes, &guessed_note, 1, NO_OFFSET);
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
    else if (!walk_chain(walker, locator, sample, false) && (sample->has & HAS_USER_STATE))
        walk_user_state(walker, worker, sample);
    if (!walker->frames.count)
        push_own_instruction(walker, locator, sample);
    locator_enter(locator, sample);
    return (struct frames){walker->frames.items, walker->frames.count};
}
