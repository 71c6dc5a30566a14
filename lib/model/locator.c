#include "model/locator.h"

void locator_init(struct locator *locator, const struct tasks *tasks)
{
    *locator = (struct locator){.tasks = tasks};
}

static bool same_scope(const struct locator_scope *a, const struct locator_scope *b)
{
    return !((a->user ^ b->user) | (a->kernel ^ b->kernel) | (a->eventual ^ b->eventual) |
             (a->generated ^ b->generated) | (a->is_guest ^ b->is_guest));
}

static struct locator_scope find_scope(const struct locator *locator, i32 pid, u64 moment,
                                       bool is_guest, struct moment_range *valid)
{
    const struct history *spaces = &locator->tasks->spaces;
    u64 user = space_key(is_guest ? MODE_GUEST_USER : MODE_USER, pid);
    u64 kernel = space_key(is_guest ? MODE_GUEST_KERNEL : MODE_KERNEL, pid);
    *valid = (struct moment_range){0, UINT64_MAX};
    struct locator_scope scope = {.is_guest = is_guest};
    scope.user = (u32)history_at(spaces, user, moment, valid);
    scope.kernel = (u32)history_at(spaces, kernel, moment, valid);
    if (is_guest && !scope.kernel)
        scope.kernel = (u32)history_at(spaces, space_key(MODE_GUEST_KERNEL, 0), moment, valid);
    if (locator->tasks->has_generated_code && !is_guest)
        scope.generated = (u32)history_at(&locator->tasks->generated, (u32)pid, moment, valid);
    if (!is_guest)
        scope.patches = patches_version(&locator->tasks->patches, moment, valid);
    if (locator->tasks->untimed) {
        scope.eventual = (u32)history_at(spaces, user, UINT64_MAX, NULL);
        if (!scope.kernel)
            scope.kernel = (u32)history_at(spaces, kernel, UINT64_MAX, NULL);
    }
    return scope;
}

static struct parked_process *parking_of(struct locator *locator, i32 pid)
{
    return &locator->by_process[parking_place(locator, pid)];
}

__attribute__((noinline)) static void select_anew(struct locator *locator, i32 pid, u64 moment,
                                                  bool is_guest)
{
    struct parked_process *parked = parking_of(locator, pid);
    locator->scope = find_scope(locator, pid, moment, is_guest, &locator->valid);
    locator->last =
        same_scope(&locator->scope, &parked->last.scope) ? parked->last.region : (struct region){0};
    *parked = (struct parked_process){{locator->scope, locator->last}, pid, locator->valid};
}

void locator_select(struct locator *locator, i32 pid, u64 moment, bool is_guest)
{
    if (pid == locator->pid && is_guest == locator->scope.is_guest &&
        lasts_at(locator->valid, moment))
        return;
    /* The rest was parked when it was found. */
    parking_of(locator, locator->pid)->last.region = locator->last;
    const struct parked_process *parked = parking_of(locator, pid);
    locator->pid = pid;
    if (pid != parked->pid || is_guest != parked->last.scope.is_guest ||
        !lasts_at(parked->valid, moment)) {
        select_anew(locator, pid, moment, is_guest);
        return;
    }
    locator->valid = parked->valid;
    locator->scope = parked->last.scope;
    locator->last = parked->last.region;
}

static struct region search(const struct locator *locator, u64 address)
{
    const struct locator_scope *scope = &locator->scope;
    const struct layouts *layouts = &locator->tasks->layouts;
    struct region found = {.end = UINT64_MAX};
    bool is_mapped = layout_find(layouts, scope->user, address, &found);
    if (!(found.flags & REGION_FILE_CODE))
        is_mapped |= layout_find(layouts, scope->generated, address, &found);
    if (is_mapped || layout_find(layouts, scope->kernel, address, &found) ||
        layout_find(layouts, scope->eventual, address, &found))
        return found;
    bool is_guest = scope->is_guest && !locator->tasks->is_bare_guest;
    if (is_kernel_address(address)) {
        found.start = MAX(found.start, BIT(63));
        found.module = is_guest ? MODULE_BARE_GUEST_KERNEL : MODULE_BARE_KERNEL;
    } else {
        found.end = MIN(found.end, BIT(63));
        bool bare = !is_guest && !locator->tasks->has_user_mappings;
        found.module = bare ? MODULE_BARE_USER : MODULE_UNKNOWN;
    }
    return found;
}

const struct region *locate_region(struct locator *locator, u64 address)
{
    size_t index = (((address >> 18) + locator->scope.user) * 0x9e3779b97f4a7c15) >> 56;
    struct region *region = &locator->cache[index].region;
    if (address < region->start || address >= region->end ||
        !same_scope(&locator->cache[index].scope, &locator->scope)) {
        locator->cache[index].scope = locator->scope;
        *region = search(locator, address);
    }
    locator->last = *region;
    return &locator->last;
}
