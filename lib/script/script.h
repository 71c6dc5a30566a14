/*
 * The text of `perf script`, in the shape of perf 6.12. Other programs parse it, so columns, spaces
 * and words are perf's. docs/script.md lists where it differs on purpose.
 */
#pragma once

#include "aggregate/call_observer.h"
#include "script/fields.h"
#include "symbols/symbols.h"
#include "unwind/stack.h"

/* What to print of an instruction trace. */
struct itrace_options {
    bool is_wanted;
    bool shows_jumps, shows_calls, shows_returns; /* the first stands for all branches */
    bool shows_instructions, is_period_time;
    u64 period;
    bool shows_gaps, shows_writes, shows_events;
    bool indents_calls, shows_bytes; /* --call-trace and --insn-trace */
    u64 last;                        /* lines; 0 for all */
    struct call_filter filter;       /* the caller sets it */
};

struct script_options {
    struct itrace_options itrace;
    struct field_choice fields;
    u32 kinds; /* samples, and the other records to show */
    bool nanoseconds;
    bool hides_chains, shows_inlined;
    u64 max_stack;
    /* For the parsers of LLVM's tools: */
    bool upgrades_mappings; /* a process's MMAP records are printed as MMAP2 */
    bool rebases_files;     /* each file has one made-up load address, in all processes */
    bool tolerates_absence; /* of a field that was named: the output is then empty */
};

/* Reads all of script's own options but the filters. */
bool script_read_options(const struct settings *settings, struct script_options *options,
                         struct error *error);

/* If the options are those that perf2bolt or llvm-profgen give, works around that tool's parser. */
void script_suit_caller(const struct settings *settings, struct script_options *options);

/*
 * Fails, having written nothing, if a field that was asked for by name was not recorded. What the
 * text leaves out goes to the recording's notes.
 */
bool script_write(const struct script_options *options, struct scan scan, struct symbols *symbols,
                  struct unwinder *unwinder, struct output *output, bool *has_samples,
                  struct error *error);
