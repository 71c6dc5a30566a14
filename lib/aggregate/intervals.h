/*
 * Pairs trace events into intervals: an interrupt with its return, a VM exit with the next entry,
 * and the clearing of the interrupt flag with its setting. Nothing is paired across a gap or
 * between streams, and an interrupt is not paired across another thread's events, because that
 * thread's return is not its own. Nor does a host's return end its guest's interrupt.
 */
#pragma once

#include "base/buffer.h"
#include "model/worker.h"

enum interval_kind {
    INTERVAL_INTERRUPT,
    INTERVAL_VM_EXIT,
    INTERVAL_INTERRUPTS_OFF,
};

#define INTERVAL_KINDS(kind) (1U << (kind))
#define ALL_INTERVAL_KINDS (INTERVAL_KINDS(INTERVAL_INTERRUPTS_OFF + 1) - 1)

/* Borrowed for the call. Its samples have only the members that ordered views get. */
struct trace_interval {
    enum interval_kind kind;
    const struct sample *begin, *end; /* one of them is NULL if the other found no partner */
    unsigned depth;                   /* the interrupts that were open around an interrupt */
    bool timed;                       /* it has both ends, and both have times */
    u64 duration;                     /* nanoseconds */
    u64 self;                         /* the same, less the interrupts nested in an interrupt */
};

/* Intervals arrive as they end, so inner ones come first. */
typedef void interval_handler(void *context, struct scan_worker *worker,
                              const struct trace_interval *interval);

struct interval_pairer;

/* `kinds` is a set of INTERVAL_KINDS. */
struct interval_pairer *interval_pairer_new(u32 kinds, interval_handler *handle, void *context);
void interval_pairer_free(struct interval_pairer *pairer);

/* Takes each stream's KIND_EVENT and KIND_GAP samples in order, as an ordered handler gets them. */
void interval_pairer_add(struct interval_pairer *pairer, struct scan_worker *worker,
                         const struct sample *sample);

/*
 * Call it after each recording's scan, before the recording is freed. Hands over the intervals that
 * are still open, with a worker of its own whose notes are `notes`. Returns how many of that
 * recording's events found no partner.
 */
u64 interval_pairer_end(struct interval_pairer *pairer, struct notes *notes);

/* #PF, NMI, "local timer" and so on, or NULL. Vectors from 32 up are named as Linux uses them. */
const char *interrupt_name(const struct trace_event *event);

/* EPT_VIOLATION and so on, or NULL. */
const char *vm_exit_name(const struct trace_event *event);

/* The low 16 bits of an exit reason; the rest are flags. */
static inline u64 basic_exit_reason(const struct trace_event *event)
{
    return bits_of(event->exit_reason, 0, 16);
}

/* A name for any interval that has a beginning: "#PF", "vector 33", "VM exit: HLT". */
void put_interval_name(struct buffer *out, const struct trace_interval *interval);
