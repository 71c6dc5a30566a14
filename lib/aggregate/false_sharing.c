#include "aggregate/false_sharing.h"

enum {
    MOST_LINE_BYTES = 256
};

/* Enough of a set of threads to tell whether it has any but a given one. */
struct parties {
    u64 first;
    unsigned count; /* stops at 2 */
};

struct line_use {
    struct parties of_byte[MOST_LINE_BYTES], of_line;
};

/* Samples that name no thread are told apart by their CPU. */
static u64 party_of(const struct line_access *access)
{
    return access->key.tid != NO_ID ? (u32)access->key.tid : BIT(32) | (u32)access->key.cpu;
}

static void join(struct parties *parties, u64 party)
{
    if (!parties->count)
        *parties = (struct parties){party, 1};
    else if (party != parties->first)
        parties->count = 2;
}

static bool has_another(const struct parties *parties, u64 party)
{
    return parties->count > 1 || (parties->count && parties->first != party);
}

/* An access of unknown size is taken to touch only its first byte. */
static u64 end_of(const struct line_access *access)
{
    return MIN(access->key.byte + MAX(access->sums.size, 1), MOST_LINE_BYTES);
}

static void add_use(struct line_use *use, const struct line_access *access)
{
    join(&use->of_line, party_of(access));
    for (u64 byte = access->key.byte; byte < end_of(access); byte++)
        join(&use->of_byte[byte], party_of(access));
}

static bool meets_another(const struct line_use *use, const struct line_access *access)
{
    for (u64 byte = access->key.byte; byte < end_of(access); byte++)
        if (has_another(&use->of_byte[byte], party_of(access)))
            return true;
    return false;
}

/*
 * Another thread's sampled writes decide. Without any, the bytes that others touch are all the
 * evidence: threads that each keep to their own bytes share falsely, and threads that all use the
 * same ones share truly. Anything in between could be either. That takes a load that found the line
 * modified, for otherwise all threads may only be reading it.
 */
struct sharing_votes judge_sharing(const struct shared_line *line)
{
    const struct line_access *first = line->accesses, *end = first + line->count;
    struct line_use writes = {0}, touches = {0};
    for (const struct line_access *access = first; access < end; access++) {
        add_use(&touches, access);
        if (access->sums.stores || access->sums.atomics)
            add_use(&writes, access);
    }
    bool is_one_datum = end[-1].key.byte < end_of(first);
    struct sharing_votes votes = {0};
    for (const struct line_access *access = first; access < end; access++) {
        u64 party = party_of(access), hitm = access->sums.hitm;
        if (has_another(&writes.of_line, party))
            *(meets_another(&writes, access) ? &votes.of_true : &votes.of_false) +=
                access->sums.contended;
        else if (meets_another(&touches, access))
            votes.of_true += is_one_datum ? hitm : 0;
        else if (has_another(&touches.of_line, party))
            votes.of_false += hitm;
    }
    return votes;
}
