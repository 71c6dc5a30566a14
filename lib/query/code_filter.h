/* --dso, --symbol and --under: the filters on code. */
#pragma once

#include "aggregate/call_observer.h"
#include "query/function_matcher.h"
#include "scan/scan.h"
#include "unwind/stack.h"

struct code_filter *code_filter_new(const struct settings *settings, struct symbols *symbols,
                                    struct unwinder *unwinder, unsigned jobs);
void code_filter_free(struct code_filter *filter);

/* Call after opening each recording, which may have added files. */
void code_filter_update(struct code_filter *filter);

/* Whether --dso or --symbol was given. */
bool code_filter_has_places(const struct code_filter *filter);
/* Of any kind. */
bool code_filter_has_names(const struct code_filter *filter);
bool code_filter_has_symbols(const struct code_filter *filter);

/* What --symbol is tried against in a scan. */
enum symbol_scope {
    SYMBOLS_LATER, /* nothing: the rows that come of it are offered afterwards */
    SYMBOLS_OF_INSTRUCTIONS,
    SYMBOLS_OF_STACKS,
};

/*
 * Works out what the names mean for the samples of these kinds, by a scan of its own. That stops as
 * soon as every name has been met exactly, which is mostly within the first chunk.
 */
void code_filter_look_ahead(struct code_filter *filter, struct scan scan, u32 kinds,
                            enum symbol_scope scope);
/* The same for places that are already known. */
void code_filter_offer(struct code_filter *filter, const struct place *places, size_t count);

/* --under. */
bool code_filter_accepts_stack(struct code_filter *filter, struct scan_worker *worker,
                               const struct sample *sample);
/* --dso and --symbol. All are safe from many threads. */
bool code_filter_accepts_instruction(struct code_filter *filter, struct scan_worker *worker,
                                     const struct sample *sample);
bool code_filter_accepts_place(const struct code_filter *filter, struct place place);
bool code_filter_accepts_function(const struct code_filter *filter, struct function function);

/* Sets the members that are about code. */
void code_filter_add_to_calls(const struct code_filter *filter, struct call_filter *calls);

/* Warns of the names that matched nothing. */
void code_filter_explain(const struct code_filter *filter, struct notes *notes);
