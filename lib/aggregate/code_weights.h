/*
 * Numbers the functions that places lie in, and adds up a weight for each, on several threads. A
 * module's unnamed code counts as one function.
 */
#pragma once

#include "symbols/symbols.h"

enum {
    RECENT_CODE_BITS = 14,
    CODE_GRAIN_BITS = 9, /* so much code mostly has one function */
};

/* A stretch of one function that a worker has met, with the weight that it has yet to hand in. */
struct recent_code {
    u64 first, size_less_one;
    u64 start; /* of the function; 0 for unnamed code */
    u64 weight;
    u64 lowest; /* of the offsets that were met */
    u32 number; /* from 1; 0 for an empty entry */
    u32 module, event;
};

struct code_weights *code_weights_new(struct symbols *symbols, unsigned jobs);
void code_weights_free(struct code_weights *weights);

/* What one worker weighs with: its table of recent code. */
struct code_weigher {
    struct code_weights *weights;
    unsigned worker;
    struct recent_code *recent;
};

struct code_weigher code_weigher_of(struct code_weights *weights, unsigned worker);
void replace_recent_code(struct code_weigher weigher, struct recent_code *recent, u32 event,
                         struct place place);

static ALWAYS_INLINE bool recent_code_holds(const struct recent_code *recent, u32 event,
                                            struct place place)
{
    return place.offset - recent->first <= recent->size_less_one &&
           recent->module == place.module && recent->event == event && recent->number;
}

/* The answer lasts until this worker's next call. */
static ALWAYS_INLINE struct recent_code *find_recent_code(struct code_weigher weigher, u32 event,
                                                          struct place place)
{
    u64 hash = ((place.offset >> CODE_GRAIN_BITS) + ((u64)(place.module ^ event << 16) << 32)) *
               0x9e3779b97f4a7c15;
    struct recent_code *recent = &weigher.recent[hash >> (64 - RECENT_CODE_BITS)];
    if (UNLIKELY(!recent_code_holds(recent, event, place)))
        replace_recent_code(weigher, recent, event, place);
    return recent;
}

static ALWAYS_INLINE void add_code_weight(struct recent_code *code, u64 offset, u64 weight)
{
    code->weight = add_saturating(code->weight, weight);
    code->lowest = MIN(code->lowest, offset);
}

struct weighed_code {
    u32 event;
    u32 number;         /* the same for all events */
    struct place place; /* a function's start, or the lowest place of unnamed code */
    const char *name;   /* NULL for that; it lasts as long as the symbols */
    u64 weight;
};

/*
 * Call it once, at the end, for all that has a weight. Each event's modules come in the order of
 * their heaviest functions, and their code nearly by address.
 */
void code_weights_visit(struct code_weights *weights,
                        void (*visit)(void *context, const struct weighed_code *code),
                        void *context);
/* All numbers are below it. */
size_t code_weights_limit(const struct code_weights *weights);
