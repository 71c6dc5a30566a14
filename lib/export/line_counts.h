/*
 * Fills a line profile. A line's count is the most that any of its instructions ran. A function
 * that ran at all gets every line, because a count of 0 tells the compiler that the line is cold,
 * and a missing one leaves it to guess.
 */
#pragma once

#include "export/executions.h"
#include "export/line_profile.h"
#include "symbols/source_map.h"

/* A line as a compiler knows it. */
struct line_key {
    u64 position;
    u32 factor; /* executions of the line for each of its code; 0 if the line is of no use */
    u16 copy;
};

/* Where the compilers differ. */
struct line_rules {
    const struct profile_rules *ranges;
    const char *build_flags; /* that give a program the line data */
    /* `symbol` is NULL for an inlined call. Empty if the format cannot hold the name. */
    struct span (*name)(const struct declaration *function, const struct symbol *symbol);
    struct line_key (*key)(const struct declaration *function, u32 line, u32 discriminator);
    /*
     * As llvm-profgen has it: every branch to a function's start is a call, is listed as a target
     * and can raise its line's count; and a function that did not run gets its lines if another of
     * its name did. Otherwise a loop is no call, and only indirect calls have targets.
     */
    bool follows_profgen;
};

/* Fails if the binary has no debug information, so that the recording need not be read. */
bool require_line_data(const struct export_run *run, const char *build_flags, struct error *error);

/* Leaves it sealed, with remarks on what was used and what was not. Fails if no line has run. */
bool count_lines(struct line_profile *profile, struct export_run *run,
                 const struct line_rules *rules, struct error *error);
