#include "export/line_profile.h"

/* Lines take turns in optimised code, so most of their doubles are among the last few. */
enum {
    RECENT_LINES = 16
};

u32 instance_in(struct line_profile *profile, u32 parent, u64 position, const char *name)
{
    if (!profile->instances.count)
        vec_push(&profile->instances, (struct instance){""});
    u32 *number = map_put(&profile->numbers, {parent, position, name});
    if (!*number) {
        *number = (u32)profile->instances.count;
        vec_push(&profile->instances, (struct instance){name, position, .parent = parent});
    }
    return *number;
}

void add_line(struct line_profile *profile, u32 instance, u64 position, u64 count)
{
    struct address_pair line = {instance, position, count}, *lines = profile->lines.list.items;
    size_t end = profile->lines.list.count;
    for (size_t i = end; i-- && end - i <= RECENT_LINES;) {
        if (same_pair(&lines[i], &line)) {
            lines[i].count = MAX(lines[i].count, count);
            return;
        }
    }
    vec_push(&profile->lines.list, line);
}

void add_target(struct line_profile *profile, struct call_target target)
{
    vec_push(&profile->targets, target);
}

static int order_sites(const struct call_target *a, const struct call_target *b)
{
    return a->instance != b->instance ? COMPARE(a->instance, b->instance)
                                      : COMPARE(a->position, b->position);
}

static int compare_target_names(const void *left, const void *right)
{
    const struct call_target *a = left, *b = right;
    return order_sites(a, b) ? order_sites(a, b) : strcmp(a->name, b->name);
}

static int compare_target_counts(const void *left, const void *right)
{
    const struct call_target *a = left, *b = right;
    return order_sites(a, b) || a->count == b->count ? compare_target_names(a, b)
                                                     : COMPARE(b->count, a->count);
}

static void merge_targets(struct line_profile *profile, bool sums_calls)
{
    vec_sort(&profile->targets, compare_target_names);
    size_t kept = 0;
    u64 calls = 0;
    vec_each (target, &profile->targets) {
        struct call_target *last = kept ? &profile->targets.items[kept - 1] : NULL;
        calls = add_saturating(last && !order_sites(last, target) ? calls : 0, target->count);
        bool is_real = profile->instances.items[target->instance].parent == ROOT_INSTANCE;
        add_line(profile, (u32)target->instance, target->position,
                 sums_calls && is_real ? calls : 0);
        if (last && !compare_target_names(last, target))
            last->count = add_saturating(last->count, target->count);
        else
            profile->targets.items[kept++] = *target;
    }
    profile->targets.count = kept;
    vec_sort(&profile->targets, compare_target_counts);
}

static void extend(struct slice *slice, size_t index)
{
    if (!slice->count++)
        slice->first = (u32)index;
}

static void keep_highest(struct address_pairs *lines)
{
    sort_pairs(lines);
    struct address_pair *items = lines->list.items;
    size_t kept = 0;
    vec_each (line, &lines->list) {
        if (kept && same_pair(&items[kept - 1], line))
            items[kept - 1].count = MAX(items[kept - 1].count, line->count);
        else
            items[kept++] = *line;
    }
    lines->list.count = kept;
}

static void merge_lines(struct line_profile *profile)
{
    keep_highest(&profile->lines);
    vec_each (line, &profile->lines.list)
        line->to &= ~COPY_MASK;
    merge_pairs(&profile->lines);
    for (size_t i = 0; i < profile->lines.list.count; i++)
        extend(&profile->instances.items[profile->lines.list.items[i].from].lines, i);
}

static int compare_calls(const void *left, const void *right)
{
    const struct instance *a = *(const struct instance *const *)left,
                          *b = *(const struct instance *const *)right;
    return a->parent != b->parent       ? COMPARE(a->parent, b->parent)
           : a->position != b->position ? COMPARE(a->position, b->position)
                                        : strcmp(a->name, b->name);
}

/* An instance is made after its parent, so going backwards sums the totals from the leaves. */
static void link_calls(struct line_profile *profile)
{
    struct instance *instances = profile->instances.items;
    for (size_t i = profile->instances.count; i-- > 1;) {
        struct instance *parent = &instances[instances[i].parent];
        parent->total = add_saturating(parent->total, instances[i].total);
        vec_push(&profile->calls, &instances[i]);
    }
    vec_sort(&profile->calls, compare_calls);
    for (size_t i = 0; i < profile->calls.count; i++)
        extend(&instances[profile->calls.items[i]->parent].calls, i);
}

void line_profile_seal(struct line_profile *profile, bool sums_calls)
{
    map_free(&profile->numbers);
    merge_targets(profile, sums_calls);
    merge_lines(profile);
    link_calls(profile);
}

struct slice targets_of(const struct line_profile *profile, const struct address_pair *line)
{
    const struct call_target site = {line->from, line->to}, *targets = profile->targets.items;
    size_t first = 0;
    for (size_t end = profile->targets.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (order_sites(&targets[middle], &site) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    struct slice slice = {0};
    for (size_t i = first; i < profile->targets.count && !order_sites(&targets[i], &site); i++)
        extend(&slice, i);
    return slice;
}

void line_profile_free(struct line_profile *profile)
{
    pool_free(&profile->names);
    vec_free(&profile->instances);
    map_free(&profile->numbers);
    vec_free(&profile->lines.list);
    vec_free(&profile->targets);
    vec_free(&profile->calls);
}
