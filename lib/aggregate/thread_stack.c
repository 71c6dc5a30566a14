#include "aggregate/thread_stack.h"

enum {
    MAX_DEPTH = 1 << 15,
    /* Clocks of different CPUs, and estimates from cycles, disagree by less than this many ns. */
    MAX_SLIP = 10000,
    SYSTEM_CALL_LENGTH = 2,
};

static const struct note_kind deep_note = {"calls_too_deep", SEVERITY_WARNING,
                                           "call stacks given up for having over 32,768 frames",
                                           "their calls have no durations"};
static const struct note_kind lost_note = {
    "calls_off_stack", SEVERITY_WARNING,
    "jumps and returns to a function that was not on the stack",
    "the calls then open have no durations; coroutines and stripped code cause this"};

static struct call_frame *top(struct thread_stack *stack)
{
    return vec_last(&stack->frames);
}

static void report_call(const struct thread_stack *stack, const struct traced_call *call)
{
    if (!filter_accepts_origin(&stack->audience->filter, stack->worker, call->origin))
        return;
    vec_each (observer, &stack->audience->observers)
        if (observer->take_call)
            observer->take_call(observer->context, stack->worker, call);
}

static void pop(struct thread_stack *stack, bool has_ended)
{
    const struct call_frame *frame = &stack->frames.items[--stack->frames.count];
    u64 duration = stack->time - frame->begin;
    if (stack->frames.count)
        top(stack)->nested += duration;
    if (!frame->is_chosen || !frame->is_under)
        return;
    struct sample *origin = &stack->thread;
    i32 cpu = origin->cpu;
    origin->cpu = frame->cpu;
    set_origin(origin, stack->worker, frame->begin, frame->is_kernel);
    report_call(stack, &(struct traced_call){frame->function, origin, duration,
                                             duration - MIN(frame->nested, duration),
                                             frame->was_entered, has_ended, frame, stack});
    origin->cpu = cpu;
}

bool thread_stack_accepts(const struct thread_stack *stack, const struct call_frame *frame)
{
    struct sample origin = stack->thread;
    origin.cpu = frame->cpu;
    origin.has &= ~(u32)HAS_TRACE_EVENT;
    set_origin(&origin, stack->worker, frame->begin, frame->is_kernel);
    return frame->is_chosen && frame->is_under &&
           filter_accepts_origin(&stack->audience->filter, stack->worker, &origin);
}

static void pop_to(struct thread_stack *stack, size_t count, bool has_ended)
{
    while (stack->frames.count > count)
        pop(stack, has_ended);
}

static void give_up_frames(struct thread_stack *stack)
{
    pop_to(stack, 0, false);
    stack->since = stack->time;
    stack->restarts++;
    vec_each (observer, &stack->audience->observers)
        if (observer->forget)
            observer->forget(observer->context, stack->worker, stack);
}

void thread_stack_forget(struct thread_stack *stack)
{
    give_up_frames(stack);
    stack->is_running = stack->has_history = stack->has_cause = false;
    stack->time = stack->resume = 0;
}

/* Its frame was not entered and has no way back, until the caller says otherwise. */
static struct call_frame *push(struct thread_stack *stack, const struct move *move)
{
    if (UNLIKELY(stack->frames.count == MAX_DEPTH)) {
        note(stack->worker->notes, &deep_note, 1, NO_OFFSET);
        give_up_frames(stack);
    }
    bool is_under = stack->frames.count && top(stack)->is_under;
    vec_push(&stack->frames,
             (struct call_frame){move->function, move->function, .begin = stack->time,
                                 .cpu = stack->thread.cpu, .is_kernel = is_kernel_address(move->to),
                                 .is_chosen = move->traits & TARGET_IS_CHOSEN,
                                 .is_under = is_under || (move->traits & TARGET_IS_UNDER)});
    return top(stack);
}

static void enter(struct thread_stack *stack, const struct move *move, u64 back,
                  bool is_interruption)
{
    struct call_frame *frame = push(stack, move);
    frame->back = back;
    frame->was_entered = true;
    frame->is_interruption = is_interruption;
}

/* The innermost call ends, and the target will return in its place, as after a tail call. */
static void replace(struct thread_stack *stack, const struct move *move, bool is_entry)
{
    struct call_frame old = *top(stack);
    pop(stack, true);
    enter(stack, move, old.back, old.is_interruption);
    top(stack)->was_entered = is_entry;
}

static void find_caller(struct thread_stack *stack, const struct move *move)
{
    vec_each (observer, &stack->audience->observers)
        if (observer->find_caller)
            observer->find_caller(observer->context, stack->worker, stack, move->function);
    struct call_frame *frame = push(stack, move);
    frame->was_found = true;
    frame->begin = stack->since;
    frame->nested = stack->time - stack->since;
}

/* The kernel starts an interrupted system call again by going back to its instruction. */
static bool resumes(u64 back, u64 address)
{
    return address == back || address + SYSTEM_CALL_LENGTH == back;
}

/* False if no frame returns to the address. */
static bool return_to(struct thread_stack *stack, u64 address)
{
    for (size_t i = stack->frames.count; i--;) {
        const struct call_frame *frame = &stack->frames.items[i];
        if (frame->back == address || (frame->is_interruption && resumes(frame->back, address))) {
            pop_to(stack, i, true);
            return true;
        }
    }
    return false;
}

/* To its innermost frame; false if the function has none. */
static bool unwind_to(struct thread_stack *stack, struct function function)
{
    for (size_t i = stack->frames.count; i--;) {
        struct call_frame *frame = &stack->frames.items[i];
        if (same_function(frame->function, function) || same_function(frame->current, function)) {
            frame->current = function;
            pop_to(stack, i + 1, true);
            return true;
        }
    }
    return false;
}

static size_t user_frames(const struct thread_stack *stack)
{
    size_t count = stack->frames.count;
    while (count && stack->frames.items[count - 1].is_kernel)
        count--;
    return count;
}

/* Whatever the kernel does, the user frames under it stay as they are. */
static void lose(struct thread_stack *stack, const struct move *move)
{
    size_t kept = is_kernel_address(move->to) ? user_frames(stack) : 0;
    u64 back = kept && kept < stack->frames.count ? stack->frames.items[kept].back : 0;
    note(stack->worker->notes, &lost_note, 1, NO_OFFSET);
    if (kept)
        pop_to(stack, kept, false);
    else
        give_up_frames(stack);
    struct call_frame *frame = push(stack, move);
    frame->back = back;
    frame->is_interruption = kept;
}

/* Control turns up in the middle of a function, as after longjmp or an exception. */
static void land(struct thread_stack *stack, const struct move *move)
{
    if (!unwind_to(stack, move->function))
        lose(stack, move);
}

static void jump(struct thread_stack *stack, const struct move *move)
{
    bool has_symbol = move->function.kind == FUNCTION_SYMBOL;
    if ((move->traits & TARGET_IS_ENTRY) || !has_symbol)
        replace(stack, move, true);
    else if (move->kind == MOVE_INDIRECT_JUMP && (move->traits & TARGET_IS_NAMED))
        land(stack, move);
    /* Otherwise the call goes on in other code: a cold part, or a tail that functions share. */
    else if (move->kind == MOVE_JUMP || !unwind_to(stack, move->function))
        top(stack)->current = move->function;
}

static void take_return(struct thread_stack *stack, const struct move *move)
{
    if (return_to(stack, move->to))
        return;
    if (move->stops && top(stack)->is_interruption) {
        pop(stack, true);
    } else if ((move->traits & TARGET_IS_ENTRY) || top(stack)->is_interruption) {
        /* A retpoline, or a signal handler that returns to the code that calls sigreturn. */
        replace(stack, move, move->traits & TARGET_IS_ENTRY);
    } else if (stack->frames.count == 1 && !top(stack)->back) {
        pop(stack, true);
        find_caller(stack, move);
    } else {
        land(stack, move);
    }
}

/* After exec, the address at which the old program stopped is in another file or in none. */
static bool starts_program(struct thread_stack *stack, const struct move *move)
{
    return (move->traits & TARGET_IS_PROGRAM) ||
           (stack->resume &&
            !same_place(stack->resume_place, locate(&stack->worker->locator, stack->resume)));
}

static void set_resume(struct thread_stack *stack, u64 address)
{
    stack->resume = address;
    stack->resume_place = locate(&stack->worker->locator, address);
}

/* The thread comes back from the kernel, or from other code that is not traced. */
static void arrive(struct thread_stack *stack, const struct move *move)
{
    if (stack->frames.count && starts_program(stack, move))
        give_up_frames(stack);
    else if (stack->frames.count &&
             (resumes(stack->resume, move->to) || return_to(stack, move->to)))
        return;
    if (stack->has_history && (move->traits & TARGET_IS_ENTRY) &&
        !(move->traits & TARGET_IS_PROGRAM))
        enter(stack, move, stack->frames.count ? stack->resume : 0, stack->frames.count);
    else if (stack->frames.count)
        land(stack, move);
    else
        push(stack, move);
}

static void leave_kernel(struct thread_stack *stack, const struct move *move)
{
    size_t kept = user_frames(stack);
    u64 back = stack->frames.items[kept].back;
    pop_to(stack, kept, true);
    if (!move->to || move->stops)
        return;
    if (!kept) {
        find_caller(stack, move);
        return;
    }
    /* The kernel's entry noted where that was, since exec may have changed the mappings. */
    if (stack->resume != back)
        set_resume(stack, back);
    arrive(stack, move);
}

static void take_interrupt(struct thread_stack *stack, const struct move *move)
{
    if (!is_kernel_address(move->back))
        set_resume(stack, move->back);
    if (!move->stops)
        enter(stack, move, move->back, true);
}

static void report_run(struct thread_stack *stack, u64 time, u64 instructions)
{
    vec_each (observer, &stack->audience->observers)
        if (observer->take_run)
            observer->take_run(observer->context, stack->worker, stack, stack->time, time,
                               instructions);
}

static void report_pause(struct thread_stack *stack, u64 time)
{
    struct sample *origin = &stack->thread;
    set_origin(origin, stack->worker, stack->time, top(stack)->is_kernel);
    if (!top(stack)->is_under || !top(stack)->is_chosen ||
        !filter_accepts_origin(&stack->audience->filter, stack->worker, origin))
        return;
    origin->trace_event = &stack->cause;
    origin->has |= stack->has_cause ? HAS_TRACE_EVENT : 0;
    vec_each (observer, &stack->audience->observers)
        if (observer->take_pause)
            observer->take_pause(
                observer->context, stack->worker,
                &(struct traced_pause){origin, time - stack->time, stack->stop_type, stack});
    origin->has &= ~(u32)HAS_TRACE_EVENT;
}

/* Accounts for the time up to the move. */
static void advance(struct thread_stack *stack, const struct move *move)
{
    bool skips = move->kind == MOVE_START && stack->is_running;
    if (UNLIKELY(skips || move->time + MAX_SLIP < stack->time))
        thread_stack_forget(stack);
    u64 time = MAX(move->time, stack->time);
    if (stack->frames.count && stack->is_running) {
        top(stack)->nested += move->nested;
        report_run(stack, time, move->instructions);
    } else if (stack->frames.count && stack->stop_type) {
        report_pause(stack, time);
    }
    stack->since = stack->has_history ? stack->since : time;
    stack->has_cause &= stack->is_running && move->stops;
    stack->time = time;
}

static void apply(struct thread_stack *stack, const struct move *move)
{
    bool is_empty = !stack->frames.count;
    if (move->kind == MOVE_START) {
        arrive(stack, move);
    } else if (move->kind == MOVE_INTERRUPT) {
        take_interrupt(stack, move);
    } else if (move->kind == MOVE_INTERRUPT_RETURN && !is_empty && top(stack)->is_kernel &&
               !is_kernel_address(move->to)) {
        leave_kernel(stack, move);
    } else if (!move->to || move->kind == MOVE_NONE) {
        if (move->kind == MOVE_RETURN && !is_empty)
            pop(stack, true);
    } else if (move->kind == MOVE_CALL) {
        enter(stack, move, move->back, false);
    } else if (is_empty) {
        push(stack, move);
    } else if (move->kind == MOVE_RETURN) {
        take_return(stack, move);
    } else if (move->kind != MOVE_INTERRUPT_RETURN) {
        jump(stack, move);
    } else if (!return_to(stack, move->to)) {
        land(stack, move);
    }
}

void thread_stack_move(struct thread_stack *stack, const struct move *move)
{
    advance(stack, move);
    apply(stack, move);
    stack->has_history = true;
    stack->is_running = !move->stops;
    if (move->stops) {
        stack->stop_type = move->type;
        set_resume(stack, move->to && move->kind != MOVE_INTERRUPT ? move->to : move->back);
    } else if (UNLIKELY(!stack->frames.count) && move->to) {
        find_caller(stack, move);
    }
}

void thread_stack_switch_in(struct thread_stack *stack, u64 address, u64 time)
{
    stack->time = MAX(stack->time, time);
    stack->since = stack->has_history ? stack->since : stack->time;
    stack->is_running = stack->has_history = true;
    if (!address)
        return;
    struct target_function target =
        find_target_function(stack->audience, &stack->worker->locator, address);
    struct move move = {target.function, address, .traits = (u8)target.traits};
    if (stack->frames.count)
        land(stack, &move);
    else
        push(stack, &move);
}
