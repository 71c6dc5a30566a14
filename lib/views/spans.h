/*
 * Pairs trace events into spans: an interrupt with its return, a VM exit with the next entry, and
 * the clearing of the interrupt flag with its setting. Nothing is paired across a gap or between
 * streams, and an interrupt is not paired across another thread's events, because that thread's
 * return is not its own. Nor does a host's return end its guest's interrupt.
 */
#pragma once

#include "base/buffer.h"
#include "model/scan.h"

enum trace_span_kind {
    SPAN_INTERRUPT,
    SPAN_VM_EXIT,
    SPAN_INTERRUPTS_OFF,
};

#define SPAN_KINDS(kind) (1U << (kind))
#define ALL_SPAN_KINDS (SPAN_KINDS(SPAN_INTERRUPTS_OFF + 1) - 1)

/* Borrowed for the call. Its samples have only the members that ordered views get. */
struct trace_span {
    enum trace_span_kind kind;
    const struct sample *begin, *end; /* one of them is NULL if the other found no partner */
    unsigned depth;                   /* the interrupts that were open around an interrupt */
    bool timed;                       /* it has both ends, and both have times */
    u64 duration;                     /* nanoseconds */
    u64 self;                         /* the same, less the interrupts nested in an interrupt */
};

/* Spans arrive as they end, so inner ones come first. */
typedef void span_handler(void *context, struct scan_worker *worker, const struct trace_span *span);

struct span_pairer;

/* `kinds` is a set of SPAN_KINDS. */
struct span_pairer *span_pairer_new(u32 kinds, span_handler *handle, void *context);
void span_pairer_free(struct span_pairer *pairer);

/* Takes each stream's KIND_EVENT and KIND_GAP samples in order, as an ordered handler gets them. */
void span_pairer_add(struct span_pairer *pairer, struct scan_worker *worker,
                     const struct sample *sample);

/*
 * Call it after each recording's scan, before the recording is freed. Hands over the spans that are
 * still open, with a worker of its own whose notes are `notes`. Returns how many of that
 * recording's events found no partner.
 */
u64 span_pairer_end(struct span_pairer *pairer, struct notes *notes);

/* #PF, NMI, "local timer" and so on, or NULL. Vectors from 32 up are named as Linux uses them. */
const char *interrupt_name(const struct trace_event *event);

/* EPT_VIOLATION and so on, or NULL. */
const char *vm_exit_name(const struct trace_event *event);

/* The low 16 bits of an exit reason; the rest are flags. */
static inline u64 basic_exit_reason(const struct trace_event *event)
{
    return bits_of(event->exit_reason, 0, 16);
}

/* A name for any span that has a beginning: "#PF", "vector 33", "VM exit: HLT". */
void put_span_name(struct buffer *out, const struct trace_span *span);
