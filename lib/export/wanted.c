#include "export/wanted.h"

/* What is known of all the functions of one name. */
struct namesakes {
    size_t ranges;
    bool has_run;
};

struct finder {
    struct wanted wanted;
    const struct target *target;
    const struct executions *executions;
    MAP(const struct outline *, struct wanted_function) functions;
    MAP(const char *, struct namesakes) namesakes;
};

const char *wanted_name(struct wanted *wanted, const struct declaration *function,
                        const struct symbol *symbol)
{
    const char **name = map_put(&wanted->names, function);
    struct span text = *name ? (struct span){0} : wanted->rules->name(function, symbol);
    if (text.size)
        *name = pool_intern(wanted->pool, text);
    return *name;
}

/* NULL if no function with a name is there. */
static const struct outline *named_at(struct finder *finder, u64 address, const char **name)
{
    const struct outline *outline = source_function_at(target_image(finder->target), address);
    if (!outline)
        return NULL;
    *name = wanted_name(&finder->wanted, outline->declaration,
                        target_function(finder->target, outline->ranges.list.items->start));
    return *name ? outline : NULL;
}

/* Adds the function at the address, if there is one. Valid until the next call. */
static struct wanted_function *want(struct finder *finder, u64 address)
{
    const char *name;
    const struct outline *outline = named_at(finder, address, &name);
    if (!outline)
        return NULL;
    struct wanted_function *function = map_put(&finder->functions, outline);
    if (!function->outline) {
        *function = (struct wanted_function){outline, name};
        map_put(&finder->namesakes, name)->ranges += outline->ranges.list.count;
    }
    return function;
}

static void want_those_that_ran(struct finder *finder)
{
    struct wanted *wanted = &finder->wanted;
    const struct symbol *unknown = NULL;
    u64 unknown_weight = 0, heaviest = 0;
    vec_each (block, &finder->executions->blocks) {
        u64 weight = block_weight(finder->executions, block);
        wanted->weight = add_saturating(wanted->weight, weight);
        const struct wanted_function *function = want(finder, block->start);
        if (function) {
            map_put(&finder->namesakes, function->name)->has_run = true;
            const struct declaration *declaration = function->outline->declaration;
            wanted->has_declared_lines |= declaration->line || declaration->is_artificial;
            continue;
        }
        const struct symbol *symbol = target_function(finder->target, block->start);
        unknown_weight = add_saturating(symbol == unknown ? unknown_weight : 0, weight);
        unknown = symbol;
        if (unknown_weight > heaviest) {
            heaviest = unknown_weight;
            wanted->heaviest_unknown = symbol;
        }
    }
}

static bool starts_symbol(const struct target *target, u64 address)
{
    const struct symbol *symbol = target_function(target, address);
    return symbol && symbol->start == address;
}

/* Compilers name a clone or a part by adding to the name, after a dot. */
static struct span stem_of(const struct symbol *symbol)
{
    const char *name = symbol && symbol->raw_name ? symbol->raw_name : "";
    return (struct span){(const u8 *)name, strcspn(name, ".")};
}

/* Reading every unit would cost too much. They are in the same units, or have similar symbols. */
static void want_namesakes(struct finder *finder)
{
    struct pool stems = {0};
    MAP(const struct unit *, bool) units = {0};
    map_each (function, &finder->functions) {
        u64 start = function->key->ranges.list.items->start;
        pool_intern(&stems, stem_of(target_function(finder->target, start)));
        map_put(&units, function->key->unit);
    }
    vec_each (entry, &target_symbols(finder->target)->entries) {
        const char *name;
        u64 start = entry->symbol.start;
        bool is_likely = map_get(&units, unit_at(target_image(finder->target), start)) ||
                         pool_find(&stems, stem_of(&entry->symbol));
        if (is_likely && named_at(finder, start, &name) && map_get(&finder->namesakes, name))
            want(finder, start);
    }
    pool_free(&stems);
    map_free(&units);
}

/* LLVM takes these endings for the same function: ".llvm.123" and ".part.1". */
static bool is_name_for_llvm(const char *symbol, const char *name)
{
    if (!symbol || !span_starts_with(span_of(symbol), name))
        return false;
    struct span ending = span_of(symbol + strlen(name));
    return !ending.size || span_starts_with(ending, ".llvm.") || span_starts_with(ending, ".part.");
}

/* Of a name's several pieces of code, only one whose symbol has that name is an entry. */
static bool enters_for_profgen(const struct finder *finder, const struct wanted_function *callee,
                               u64 to)
{
    if (map_get(&finder->namesakes, callee->name)->ranges == 1)
        return to == callee->outline->ranges.list.items->start;
    const struct alias *aliases;
    for (size_t left = symtab_aliases(target_symbols(finder->target), to, &aliases); left--;)
        if (is_name_for_llvm(aliases[left].raw_name, callee->name))
            return true;
    return is_name_for_llvm(target_function(finder->target, to)->raw_name, callee->name);
}

static void add_call(struct finder *finder, const struct address_pair *branch)
{
    const struct wanted_function *caller = want(finder, branch->from);
    const struct outline *from = caller ? caller->outline : NULL;
    struct wanted_function *callee = want(finder, branch->to);
    struct instruction source = {0};
    bool is_listed = true;
    if (!callee)
        return;
    if (finder->wanted.rules->follows_profgen) {
        if (!enters_for_profgen(finder, callee, branch->to))
            return;
    } else {
        target_instruction(finder->target, branch->from, &source);
        if (branch->to != callee->outline->ranges.list.items->start ||
            (from == callee->outline && type_is_jump(source.type)))
            return;
        is_listed = source.type == BRANCH_INDIRECT_CALL || source.type == BRANCH_INDIRECT_JUMP;
    }
    callee->entries = add_saturating(callee->entries, branch->count);
    if (from && is_listed)
        vec_push(&finder->wanted.calls,
                 (struct wanted_call){from, branch->from, branch->count, callee->name});
}

/* Samples show no calls, but a function's first instructions run once for each. */
static u64 estimate_entries(const struct finder *finder, const struct code_range *range)
{
    u64 most = 0;
    struct instruction next = {0};
    for (u64 at = range->start;
         at < range->end && !next.type && target_instruction(finder->target, at, &next);
         at += next.length)
        most = MAX(most, runs_of(finder->executions, at, next.length).count);
    return most;
}

/* Units lie in one array, and the order of functions within one leaves no trace in a profile. */
static int order_outlines(const struct outline *a, const struct outline *b)
{
    return a->unit != b->unit ? COMPARE(a->unit, b->unit) : COMPARE((uintptr_t)a, (uintptr_t)b);
}

static int compare_functions(const void *a, const void *b)
{
    return order_outlines(((const struct wanted_function *)a)->outline,
                          ((const struct wanted_function *)b)->outline);
}

static int compare_calls(const void *a, const void *b)
{
    return order_outlines(((const struct wanted_call *)a)->caller,
                          ((const struct wanted_call *)b)->caller);
}

static void list_functions(struct finder *finder)
{
    struct wanted *wanted = &finder->wanted;
    map_each (function, &finder->functions)
        vec_push(&wanted->functions, function->value);
    vec_sort(&wanted->functions, compare_functions);
    vec_sort(&wanted->calls, compare_calls);
    u32 next = 0;
    vec_each (function, &wanted->functions) {
        function->has_run = map_get(&finder->namesakes, function->name)->has_run;
        if (finder->executions->from_samples)
            function->entries = estimate_entries(finder, function->outline->ranges.list.items);
        for (function->calls.first = next;
             next < wanted->calls.count && wanted->calls.items[next].caller == function->outline;
             next++)
            function->calls.count++;
    }
}

struct wanted find_wanted(const struct target *target, const struct executions *executions,
                          const struct line_rules *rules, struct pool *names)
{
    struct finder finder = {{.rules = rules, .pool = names}, target, executions};
    want_those_that_ran(&finder);
    if (rules->follows_profgen) {
        vec_each (branch, &executions->branches.list)
            if (starts_symbol(target, branch->to))
                want(&finder, branch->to);
        want_namesakes(&finder);
    }
    vec_each (branch, &executions->branches.list)
        if (starts_symbol(target, branch->to))
            add_call(&finder, branch);
    list_functions(&finder);
    map_free(&finder.functions);
    map_free(&finder.namesakes);
    return finder.wanted;
}

void wanted_free(struct wanted *wanted)
{
    vec_free(&wanted->functions);
    vec_free(&wanted->calls);
    map_free(&wanted->names);
}
