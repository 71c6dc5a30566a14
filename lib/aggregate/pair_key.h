/* Two places and an event as a key. It is packed into three words, since it is hashed for every
 * branch. */
#pragma once

#include "model/catalog.h"
#include "model/place.h"

struct pair_key {
    u64 packed; /* 14 bits of event, a mark, and from bit 16 the two modules */
    u64 first, second;
};

/* The mark is the user's, to keep two kinds of pair apart. */
static ALWAYS_INLINE struct pair_key pair_key(u32 event, struct place first, struct place second,
                                              bool mark)
{
    return (struct pair_key){event | (u64)mark * MAX_EVENTS | (u64)first.module << 16 |
                                 (u64)second.module << 40,
                             first.offset, second.offset};
}

static inline u32 pair_event(struct pair_key key)
{
    return (u32)(key.packed % MAX_EVENTS);
}

static inline bool pair_is_marked(struct pair_key key)
{
    return key.packed & MAX_EVENTS;
}

static inline struct place pair_first(struct pair_key key)
{
    return (struct place){(u32)bits_of(key.packed, 16, 24), key.first};
}

static inline struct place pair_second(struct pair_key key)
{
    return (struct place){(u32)(key.packed >> 40), key.second};
}
