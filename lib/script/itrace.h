/*
 * An instruction trace in perf's words. Workers write records, which hold either finished text or
 * transfers. One thread reads those in the order of time, since what a transfer prints depends on
 * those before it: where the code had got to, how deep the stack was, how many instructions had
 * run.
 */
#pragma once

#include "aggregate/disassembly.h"
#include "script/printer.h"

/* A transfer and the instructions before it, with all that it takes to print them. */
struct trace_step {
    u8 thread[offsetof(struct sample, ip)];
    struct transfer transfer;
    u64 start, start_time; /* of the first instruction */
    /* The instructions to print: so many, from this one on (counted from 0), a period apart. */
    u32 samples, first_sample;
    u64 period;
    u32 depth;
    bool shows_branch;
};

struct step_printer {
    struct printer *printer;
    size_t label_width;
    struct event_layout branches, instructions; /* made for the first step */
    u64 skipped;                                /* so many more lines are not to be printed */
    size_t indent_width;
};

/* Goes through the instructions from an address, as if no branch were taken. */
struct code_walk {
    struct printer *printer;
    u64 address;
    unsigned bits;
    struct span bytes; /* from the address on, once they are known */
};

/* itrace_lines.c. The printer's locator must have entered the thread. */
void step_printer_free(struct step_printer *steps);
/* Gives the instruction's bytes, which are empty where there is no code. */
struct span walk_instruction(struct code_walk *walk, struct instruction *instruction);
void put_step(struct step_printer *steps, const struct trace_step *step, struct buffer *out);
/* A KIND_EVENT or a KIND_GAP, if the options show it. Returns whether its instruction has run. */
bool put_trace_event(struct printer *printer, const struct event_layout *layout,
                     const struct sample *sample, struct buffer *out);

/* itrace.c */
u32 itrace_kinds(const struct itrace_options *options);
/* The `take` of a consumer whose state is a printer. */
void itrace_write_record(void *state, struct scan_worker *worker, const struct sample *sample);
/* Scans with that consumer, and prints with a printer of its own. Returns whether the trace gave
 * any line. */
bool itrace_print(const struct scan *scan, struct consumer *writers, struct printer *printer,
                  size_t label_width, struct output *output);

/* Which perf's rule takes for calls and returns. */
static inline bool transfer_calls(const struct transfer *transfer)
{
    return type_is_call(transfer->type) || transfer->type == BRANCH_SYSCALL ||
           (transfer->type == BRANCH_INTERRUPT && transfer->to &&
            !(transfer->flags & TRANSFER_ABORTS));
}

static inline bool transfer_returns(const struct transfer *transfer)
{
    return transfer->type == BRANCH_RETURN || transfer->type == BRANCH_SYSRET ||
           transfer->type == BRANCH_EXCEPTION_RETURN;
}
