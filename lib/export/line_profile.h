/*
 * What compilers read: counts by function, by inlined call and by line. Functions go by name, so
 * the clones of one, and static functions that share a name, are one.
 */
#pragma once

#include "base/map.h"
#include "base/pool.h"
#include "export/pairs.h"

/*
 * A place in a function: how far its line is below the declaration's, and a discriminator. Until
 * the profile is sealed, a line's lowest bits may number the copies that a compiler made of it.
 */
#define COPY_MASK UINT64_C(0xffff)

static inline u64 position_of(u32 line, u32 declared_line, u32 discriminator)
{
    return (u64)(u16)(line - declared_line) << 48 | (u64)discriminator << 16;
}

static inline u32 position_offset(u64 position)
{
    return (u32)(position >> 48);
}

static inline u32 position_discriminator(u64 position)
{
    return (u32)(position >> 16);
}

/* Items of one of the profile's lists. */
struct slice {
    u32 first, count;
};

/* The instance whose "inlined calls" are the real functions. */
enum {
    ROOT_INSTANCE = 0
};

/* A real function, or one inlined call of a function. */
struct instance {
    const char *name; /* pooled */
    u64 position;     /* of the call, in its parent */
    u64 total;        /* bytes of code times their executions, with its inlined calls */
    u64 entries;      /* of a real function */
    u32 parent;
    struct slice lines, calls; /* once sealed */
};

struct call_target {
    u64 instance, position;
    const char *name; /* pooled */
    u64 count;
};

struct instance_key {
    u64 parent, position;
    const char *name;
};

/* All zero is empty. The orders hold once it is sealed. */
struct line_profile {
    const char *producer; /* of the busiest function, as its unit has it; or NULL */
    struct pool names;
    VEC(struct instance) instances;
    MAP(struct instance_key, u32) numbers;
    /* `from` is an instance and `to` a position, and they are in that order. */
    struct address_pairs lines;
    VEC(struct call_target) targets;    /* in the same order, and then the most frequent first */
    VEC(const struct instance *) calls; /* by parent, position and name */
};

/* Its number. It is added if it is new. */
u32 instance_in(struct line_profile *profile, u32 parent, u64 position, const char *name);
/* Each copy of a line keeps the highest count that it is given, and the copies add up. */
void add_line(struct line_profile *profile, u32 instance, u64 position, u64 count);
/* Adds the line too, if it is new. */
void add_target(struct line_profile *profile, struct call_target target);

/* With `sums_calls`, a real function's own line counts at least as much as its calls together. */
void line_profile_seal(struct line_profile *profile, bool sums_calls);
void line_profile_free(struct line_profile *profile);

#define AUTO_LINE_PROFILE CLEANUP(line_profile_free) struct line_profile

/* In `targets`. */
struct slice targets_of(const struct line_profile *profile, const struct address_pair *line);

/* `item` is declared by the macro, and points at each of the slice's items in `vec`. */
#define slice_each(item, vec, slice)                                                              \
    for (__typeof__ (&*(vec)->items)(item) = (slice).count ? (vec)->items + (slice).first : NULL; \
         (item) && (item) < (vec)->items + (slice).first + (slice).count; (item)++)
