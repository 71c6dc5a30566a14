#include "export/range_check.h"

#include "aggregate/disassembly.h"
#include "base/workers.h"
#include "symbols/search.h"

/* The ranges are checked in so many shares, however many jobs there are. */
enum {
    SHARES = 64
};

struct boundary {
    u64 address;
    u32 barriers; /* the instructions before it that no range can cross */
    u8 length, type;
};

/* One function, decoded from its start and only as far as its ranges reach. */
struct decoded_function {
    const struct symbol *symbol;
    struct code rest;
    u32 barriers;
    VEC(struct boundary) boundaries;
};

struct checker {
    struct address_pairs *ranges;
    const struct target *target;
    enum range_check check;
    struct range_faults faults[SHARES];
};

static struct code code_from(const struct target *target, u64 address)
{
    return (struct code){target_code(target, address),
                         instruction_set_for(target->machine, target->big_endian), address};
}

bool can_check_ranges(const struct target *target)
{
    struct instruction first;
    return !target->is_kernel && target->segment_count &&
           target_instruction(target, target->segments->address, &first);
}

bool target_instruction(const struct target *target, u64 address, struct instruction *instruction)
{
    struct code code = code_from(target, address);
    return next_instruction(&code, instruction);
}

/* Makes it the one that holds the address. False if there is none with code to decode. */
static bool enter_function(struct decoded_function *function, const struct target *target,
                           u64 address)
{
    const struct symbol *symbol = function->symbol;
    if (symbol && address - symbol->start < symbol->size)
        return true;
    symbol = target_function(target, address);
    function->rest = symbol ? code_from(target, symbol->start) : (struct code){0};
    function->symbol = function->rest.set && function->rest.bytes.size ? symbol : NULL;
    if (!function->symbol)
        return false;
    function->rest.bytes.size = MIN(function->rest.bytes.size, symbol->size);
    function->boundaries.count = function->barriers = 0;
    return true;
}

/* The last instruction that starts at or before an address in or behind the function. */
static struct boundary boundary_at(struct decoded_function *function, u64 address)
{
    struct instruction next;
    while (function->rest.address <= address && next_instruction(&function->rest, &next)) {
        vec_push(&function->boundaries,
                 (struct boundary){next.address, function->barriers, next.length, (u8)next.type});
        function->barriers += !range_may_cross(&next);
    }
    const struct boundary *found = vec_floor(&function->boundaries, address);
    return found ? *found : (struct boundary){0};
}

static u8 length_that_ran(const struct address_pair *range, enum branch_type last, u8 length,
                          enum range_check check)
{
    return check < CHECK_EXACTLY || !range_is_interrupted(last, range->enters_kernel) ? length : 0;
}

/* Returns the fault that takes it out, or NULL. */
static u64 *check_range(struct address_pair *range, struct decoded_function *function,
                        enum range_check check, struct range_faults *faults)
{
    struct boundary last = boundary_at(function, range->to);
    struct boundary first = boundary_at(function, range->from);
    if (check >= CHECK_AS_PROFGEN && first.address != range->from)
        return &faults->misplaced;
    /* A function ends in a return, a jump or a call that never returns. */
    bool leaves = range->to - function->symbol->start >= function->symbol->size;
    if (leaves || first.barriers != last.barriers)
        return &faults->crossing;
    if ((check >= CHECK_AS_PROFGEN && last.address != range->to) ||
        (check == CHECK_EXACTLY && !range_may_end_at(last.type, range->enters_kernel)))
        return &faults->misplaced;
    range->last_length = length_that_ran(range, last.type, last.length, check);
    return NULL;
}

/* All that can be said without the code that ran is that a range stays within its function. */
static u64 *bound_range(struct address_pair *range, const struct checker *checker,
                        struct range_faults *faults)
{
    const struct symbol *symbol = target_function(checker->target, range->from);
    if (symbol && range->to - symbol->start >= symbol->size)
        return &faults->crossing;
    struct instruction last = {.length = 1};
    target_instruction(checker->target, range->to, &last);
    range->last_length = length_that_ran(range, last.type, last.length, checker->check);
    faults->unchecked += range->count;
    return NULL;
}

/* Those that fail are left with a count of 0. */
static void check_share(void *context, UNUSED unsigned worker, size_t share)
{
    struct checker *checker = context;
    size_t count = checker->ranges->list.count;
    struct decoded_function function = {0};
    struct range_faults faults = {0};
    for (size_t i = count * share / SHARES; i < count * (share + 1) / SHARES; i++) {
        struct address_pair *range = &checker->ranges->list.items[i];
        bool has_code =
            !checker->target->is_kernel && enter_function(&function, checker->target, range->from);
        u64 *fault = has_code ? check_range(range, &function, checker->check, &faults)
                              : bound_range(range, checker, &faults);
        if (fault) {
            *fault += range->count;
            range->count = 0;
        }
    }
    checker->faults[share] = faults;
    vec_free(&function.boundaries);
}

struct range_faults check_ranges(struct address_pairs *ranges, const struct target *target,
                                 enum range_check check, unsigned jobs)
{
    struct checker checker = {ranges, target, check};
    run_parallel(jobs, SHARES, check_share, &checker);
    size_t kept = 0;
    vec_each (range, &ranges->list)
        if (range->count)
            ranges->list.items[kept++] = *range;
    ranges->list.count = kept;
    struct range_faults all = {0};
    for (size_t share = 0; share < SHARES; share++) {
        all.crossing += checker.faults[share].crossing;
        all.misplaced += checker.faults[share].misplaced;
        all.unchecked += checker.faults[share].unchecked;
    }
    return all;
}
