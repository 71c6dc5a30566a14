#include "model/patches.h"

struct pending_patch {
    u64 moment, address;
    size_t offset; /* of the old bytes, which the new ones follow */
    size_t old_size, new_size;
};

void patches_init(struct patches *patches)
{
    *patches = (struct patches){0};
    history_init(&patches->versions);
}

void patches_free(struct patches *patches)
{
    vec_free(&patches->pending);
    buffer_free(&patches->bytes);
    layouts_free(&patches->layouts);
    history_free(&patches->versions);
}

void patches_add(struct patches *patches, u64 moment, u64 address, struct span old, struct span new)
{
    u64 end = address + MAX(old.size, new.size);
    if (end <= address)
        return;
    patches->start = patches->pending.count ? MIN(patches->start, address) : address;
    patches->end = MAX(patches->end, end);
    vec_push(&patches->pending,
             (struct pending_patch){moment, address, patches->bytes.size, old.size, new.size});
    put_bytes(&patches->bytes, old.data, old.size);
    put_bytes(&patches->bytes, new.data, new.size);
}

/* Where only the patch's other side has bytes, the code is the image's again. */
static u32 lay(struct patches *patches, u32 layout, const struct pending_patch *patch, bool is_new)
{
    u64 start = patch->address, size = is_new ? patch->new_size : patch->old_size;
    u64 offset = patch->offset + (is_new ? patch->old_size : 0);
    struct region rest = {start + size, start + MAX(patch->old_size, patch->new_size),
                          .flags = REGION_DATA};
    layout = layout_insert(&patches->layouts, layout, rest);
    return layout_insert(&patches->layouts, layout,
                         (struct region){start, start + size, offset - start});
}

static int compare_patches(const void *left, const void *right)
{
    const struct pending_patch *a = left, *b = right;
    return a->moment != b->moment ? COMPARE(a->moment, b->moment) : COMPARE(a->offset, b->offset);
}

void patches_seal(struct patches *patches)
{
    if (!patches->pending.count)
        return;
    vec_sort(&patches->pending, compare_patches);
    /* Undoing them all gives the code as it was at first. */
    u32 layout = 0;
    for (size_t i = patches->pending.count; i--;)
        layout = lay(patches, layout, &patches->pending.items[i], false);
    history_set(&patches->versions, 0, 0, layout);
    vec_each (patch, &patches->pending) {
        layouts_freeze(&patches->layouts);
        layout = lay(patches, layout, patch, true);
        history_set(&patches->versions, 0, patch->moment, layout);
    }
    vec_free(&patches->pending);
}

bool patches_read(const struct patches *patches, u32 version, u64 address, struct span *bytes)
{
    struct region found = {.end = UINT64_MAX};
    bool is_patched =
        layout_find(&patches->layouts, version, address, &found) && !(found.flags & REGION_DATA);
    *bytes = (struct span){is_patched ? buffer_span(&patches->bytes).data + (address + found.bias)
                                      : NULL,
                           found.end - address};
    return is_patched;
}
