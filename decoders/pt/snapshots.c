#include "decoders/pt/snapshots.h"

#include "decoders/pt/packet.h"

enum {
    MAX_OVERLAP_CANDIDATES = 16
};

/* Empty if there is no PSB. */
static struct span from_last_psb(struct span bytes)
{
    for (size_t end = bytes.size; end >= PSB_SIZE; end--)
        if (!memcmp(bytes.data + end - PSB_SIZE, psb_bytes, PSB_SIZE))
            return (struct span){bytes.data + end - PSB_SIZE, bytes.size - end + PSB_SIZE};
    return (struct span){bytes.data, 0};
}

/* All that they share from the new one's first PSB must agree, since without timestamps a loop
 * repeats itself. */
size_t snapshot_overlap(struct span old, struct span new)
{
    struct span tail = from_last_psb(old);
    const u8 *first = tail.size ? memmem(new.data, new.size, psb_bytes, PSB_SIZE) : NULL;
    const u8 *from = first, *end = new.data + new.size;
    for (unsigned tries = 0; from && tries < MAX_OVERLAP_CANDIDATES; tries++) {
        const u8 *found = memmem(from, (size_t)(end - from), tail.data, tail.size);
        if (!found)
            break;
        size_t before = MIN((size_t)(found - first), (size_t)(tail.data - old.data));
        if (!memcmp(found - before, tail.data - before, before))
            return (size_t)(found - new.data) + tail.size;
        from = found + 1;
    }
    return 0;
}
