/*
 * The changes that the host's kernel made to its own code while it was recorded, such as static
 * keys and ftrace's call sites. Each gives the bytes before and after, so the code at those places
 * is known for the whole recording, whenever the kernel's image was copied.
 */
#pragma once

#include "base/buffer.h"
#include "model/history.h"
#include "model/layout.h"

struct pending_patch;

struct patches {
    VEC(struct pending_patch) pending;
    struct buffer bytes;
    struct layouts layouts; /* an offset is in `bytes` */
    struct history versions;
    u64 start, end; /* around all of them; equal if there are none */
};

void patches_init(struct patches *patches);
void patches_free(struct patches *patches);

/* In any order. Code that was made has no `old` bytes, and code that was freed no `new` ones. */
void patches_add(struct patches *patches, u64 moment, u64 address, struct span old,
                 struct span new);
void patches_seal(struct patches *patches);

/* Names the state of the code at a moment. Narrows `valid` to when that holds. */
static inline u32 patches_version(const struct patches *patches, u64 moment,
                                  struct moment_range *valid)
{
    return patches->start == patches->end ? 0
                                          : (u32)history_at(&patches->versions, 0, moment, valid);
}

/*
 * Gives the patched bytes from `address` on. Without any there, it is false and gives only a size:
 * the distance to the next.
 */
bool patches_read(const struct patches *patches, u32 version, u64 address, struct span *bytes);
