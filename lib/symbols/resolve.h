/*
 * What is at this place? Its function, the calls that were inlined there, and the line of each. The
 * frames themselves are interned by their image and shared by all threads; a resolver only
 * remembers the latest answers for one thread.
 */
#pragma once

#include "symbols/symbols.h"

enum function_kind {
    FUNCTION_SYMBOL,    /* the one that starts at `offset` */
    FUNCTION_INLINED,   /* `inlined` */
    FUNCTION_PLACE,     /* just the instruction at `offset` */
    FUNCTION_UNNAMED,   /* all of the module's code that has no symbol */
    FUNCTION_TRUNCATED, /* the callers that a stack lacks */
};

/* What code is counted under. It is the same in all threads, and has no padding, so it can be a
 * key. */
struct function {
    u32 module;
    enum function_kind kind;
    union {
        u64 offset;
        const struct inlined_function *inlined;
    };
};

static inline bool same_function(struct function a, struct function b)
{
    return a.module == b.module && a.kind == b.kind && a.offset == b.offset;
}

static inline struct function function_of_place(struct place place)
{
    return (struct function){place.module, FUNCTION_PLACE, {place.offset}};
}

/* As a stack shows it: code that has no symbol goes by its file. */
static inline struct function named_or_file(struct function function)
{
    return function.kind == FUNCTION_PLACE ? (struct function){function.module, FUNCTION_UNNAMED}
                                           : function;
}

/* Of a symbol or a place. */
static inline struct place function_place(struct function function)
{
    return (struct place){function.module, function.offset};
}

/* What to look up beside the symbol. Each costs reading debug information. */
enum {
    RESOLVE_INLINED = 1 << 0,
    RESOLVE_LINES = 1 << 1,
};

/* One frame at a place: at first the innermost. */
struct location {
    struct place place;
    const struct symbol *symbol;     /* of the real function; NULL if it has none */
    const struct inlined_call *call; /* NULL in the real function's own frame */
    struct source_line line;
    unsigned details; /* the RESOLVE_* bits that were asked for */
};

struct location resolve(struct symbols *symbols, struct place place, unsigned details);

/* Whether a compilation unit or another table of lines covers the place, without which it has
 * neither detail. */
bool symbols_have_debug_info(struct symbols *symbols, struct place place);

/* The function that was really called there. Without a symbol, the place stands for it. */
static inline struct function real_function(const struct location *location)
{
    const struct symbol *symbol = location->symbol;
    return symbol ? (struct function){location->place.module, FUNCTION_SYMBOL, {symbol->start}}
                  : function_of_place(location->place);
}

struct function function_at(struct symbols *symbols, struct place place);
/* That of the frame in hand. */
struct function location_function(const struct location *location);
/* Moves to the frame that this one was inlined into. False in the real function's. */
bool location_step_out(struct symbols *symbols, struct location *location);

/*
 * Steps out of the system's and other people's libraries, but stops at the outermost inlined frame:
 * the library function that the program itself called. Needs both details.
 */
struct location location_in_own_code(struct symbols *symbols, struct location location);
/*
 * For a line of such a library or of a header, the line of the program's own code that it was
 * inlined at; its number is 0 if there is none. Needs RESOLVE_LINES.
 */
struct source_line inlined_at(struct symbols *symbols, struct location location);

/* For one thread. It is direct-mapped, so its size is fixed whatever the input holds. */
struct resolver {
    struct symbols *symbols;
    unsigned details;
    struct location *cache; /* made on first use */
};

/* Valid until the next call. */
const struct location *resolve_cached(struct resolver *resolver, struct place place);
void resolver_free(struct resolver *resolver);
