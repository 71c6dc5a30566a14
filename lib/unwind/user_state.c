/* The user's frames, from the registers and the copy of the stack in a sample. */
#include "symbols/store.h"
#include "unwind/step.h"
#include "unwind/walker.h"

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

void forget_rules(struct stack_walker *walker)
{
    map_each (entry, &walker->rules)
        frame_rules_free(entry->value.rules);
    map_free(&walker->rules);
}

/* Go's rules for these do not say so, and lead to whatever the other stack once held. */
static bool switches_stack(struct symbols *symbols, struct place place)
{
    const struct symbol *symbol = symbols_function(symbols, place);
    if (!symbol || !symbol->raw_name || is_first_revision(symbols->catalog))
        return false;
    struct span name = span_of(symbol->raw_name);
    if (name.size > 5 && !strcmp(symbol->raw_name + name.size - 5, ".abi0"))
        name.size -= 5;
    return span_equals(name, "runtime.systemstack") || span_equals(name, "runtime.mcall") ||
           span_equals(name, "runtime.morestack");
}

const struct frame_rules *rules_at(struct stack_walker *walker, struct place place)
{
    if (map_count(&walker->rules) == MAX_CACHED_PLACES)
        forget_rules(walker);
    struct known_rules *known = map_put(&walker->rules, place_key(place));
    if (!known->is_known) {
        u64 address;
        struct image *image = symbols_image(walker->symbols, place, &address);
        *known = (struct known_rules){true, image ? image_frame_rules(image, address) : NULL};
        if (image && image->is_go && known->rules)
            known->rules->switches_stack = switches_stack(walker->symbols, place);
    }
    return known->rules;
}

/* Some linkers describe no stubs. An x86 stub pushes only when it binds lazily, 11 bytes in. */
static bool is_at_stub_entry(struct symbols *symbols, const struct image *image, struct place place)
{
    const struct symbol *symbol = symbols_function(symbols, place);
    const char *suffix = symbol && symbol->raw_name ? strrchr(symbol->raw_name, '@') : NULL;
    return suffix && !strcmp(suffix, "@plt") &&
           (image->file->machine == EM_AARCH64 || place.offset - symbol->start < 11);
}

static enum unwind_result step_without_rules(struct stack_walker *walker, struct unwinding *state,
                                             struct place place, bool *guessed)
{
    u64 address;
    const struct image *image = symbols_image(walker->symbols, place, &address);
    enum module_kind kind = catalog_module(walker->symbols->catalog, place.module)->kind;
    const struct loaded_module *loaded = symbols_module(walker->symbols, place.module);
    if (!image && kind != MODULE_KIND_JIT && !(loaded && loaded->jit_code))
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
    push_frame(walker, locator, state->pc, MODE_USER, false);
    for (;;) {
        struct place place = frame_call_site(vec_last(&walker->frames));
        const struct frame_rules *rules = rules_at(walker, place);
        if (rules && rules->switches_stack && state->is_return)
            return UNWIND_NO_RULES;
        /* A signal handler returns to the start of a trampoline that never called it. */
        if (rules && rules->is_signal)
            vec_last(&walker->frames)->is_return = false;
        enum unwind_result result = rules ? unwind_by_rules(state, rules)
                                          : step_without_rules(walker, state, place, guessed);
        if (result != UNWIND_STEPPED)
            return result;
        const struct region *region = locate_region(locator, state->pc - state->is_return);
        if (is_kernel_address(state->pc) || region->module == MODULE_UNKNOWN ||
            (region->flags & REGION_DATA))
            return rules ? UNWIND_LOST : UNWIND_NO_RULES;
        push_frame(walker, locator, state->pc, MODE_USER, state->is_return);
        vec_last(&walker->frames)->is_unwound = true;
    }
}

/* perf records the kernel's frames as a chain, and leaves the rest to be unwound. */
void walk_user_state(struct stack_walker *walker, struct scan_worker *worker,
                     const struct sample *sample)
{
    const struct user_state *user = sample->user_state;
    const struct recording *recording = worker->recording;
    /* A kernel thread has no user registers, and registers alone were not recorded for this. */
    if (!user->register_mask || (!user->stack.size && !(sample->has & HAS_CHAIN)))
        return;
    if (!walker->frames.count && (sample->has & HAS_IP) && is_kernel_address(sample->ip))
        vec_push(&walker->frames, own_frame(&worker->locator, sample));
    locator_enter_mode(&worker->locator, sample, MODE_USER);
    struct unwinding state;
    bool guessed = false;
    enum unwind_result result =
        unwinding_start(&state, recording->machine, recording->big_endian, user)
            ? unwind(walker, &worker->locator, &state, &guessed)
            : UNWIND_UNSUPPORTED;
    walker->is_truncated |= result != UNWIND_OUTERMOST;
    if (result != UNWIND_OUTERMOST)
        note(worker->notes, &unwind_notes[result], 1, NO_OFFSET);
    else if (guessed)
        note(worker->notes, &guessed_note, 1, NO_OFFSET);
}
