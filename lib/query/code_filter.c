#include "query/code_filter.h"

#include "base/map.h"

static const struct note_kind under_without_stacks = {
    "under_without_stacks", SEVERITY_WARNING, "the samples have no call stacks",
    "--under finds only those in the function itself; record with --call-graph"};

/* A matcher, and a resolver for each worker with the details that it needs. */
struct function_filter {
    struct function_matcher *matcher; /* NULL if the option was not given */
    struct resolver **resolvers;      /* made on first use */
};

struct code_filter {
    bool allows_inlined;
    struct symbols *symbols;
    struct unwinder *unwinder;
    unsigned jobs;
    struct function_filter functions, callers; /* --symbol and --under */

    atomic_bool saw_stack, saw_code; /* among the samples that --under was asked about */

    struct words files;
    enum match *best_of_files; /* by word */
    VEC(bool) module_matches;
};

static struct function_filter function_filter_new(const struct code_filter *filter,
                                                  const struct settings *settings,
                                                  const char *option, enum inlined_rule rule)
{
    struct function_matcher *matcher = matcher_new(settings, option, filter->symbols);
    if (matcher)
        matcher_set_rule(matcher, filter->allows_inlined ? rule : INLINED_NEVER);
    return (struct function_filter){matcher, xcalloc(filter->jobs, sizeof(struct resolver *))};
}

static void forget_locations(struct function_filter *functions, unsigned jobs)
{
    for (unsigned worker = 0; worker < jobs; worker++) {
        if (functions->resolvers[worker])
            resolver_free(functions->resolvers[worker]);
        free(functions->resolvers[worker]);
        functions->resolvers[worker] = NULL;
    }
}

static void function_filter_free(struct function_filter *functions, unsigned jobs)
{
    forget_locations(functions, jobs);
    free(functions->resolvers);
    matcher_free(functions->matcher);
}

struct code_filter *code_filter_new(const struct settings *settings, struct symbols *symbols,
                                    struct unwinder *unwinder, unsigned jobs)
{
    struct code_filter *filter = NEW(struct code_filter);
    *filter = (struct code_filter){wants_inlined(settings, true), symbols, unwinder, jobs,
                                   .files = words_of(settings, "dso")};
    filter->functions = function_filter_new(
        filter, settings, "symbol", wants_inlined(settings, false) ? INLINED_ALIKE : INLINED_LAST);
    filter->callers = function_filter_new(filter, settings, "under", INLINED_ALIKE);
    filter->best_of_files = xcalloc(filter->files.list.count, sizeof *filter->best_of_files);
    for (size_t i = 0; i < filter->files.list.count; i++)
        filter->best_of_files[i] = NO_MATCH;
    return filter;
}

void code_filter_free(struct code_filter *filter)
{
    if (!filter)
        return;
    function_filter_free(&filter->functions, filter->jobs);
    function_filter_free(&filter->callers, filter->jobs);
    words_free(&filter->files);
    free(filter->best_of_files);
    vec_free(&filter->module_matches);
    free(filter);
}

static enum match match_file(const struct word *word, const char *path)
{
    return word_spells(word, path) || word_spells(word, path_basename(path))
               ? MATCH_EXACT
               : match_path(word->text, path);
}

void code_filter_update(struct code_filter *filter)
{
    const struct catalog *catalog = symbols_catalog(filter->symbols);
    matcher_hold(filter->functions.matcher);
    matcher_hold(filter->callers.matcher);
    filter->module_matches.count = 0;
    for (size_t i = 0; filter->files.list.count && i < catalog->modules.count; i++)
        vec_push(&filter->module_matches, false);
    AUTO_FREE enum match *matches = xcalloc(filter->module_matches.count, sizeof *matches);
    for (size_t word = 0; word < filter->files.list.count; word++) {
        enum match best = NO_MATCH;
        for (u32 i = 0; i < catalog->modules.count; i++) {
            matches[i] =
                match_file(&filter->files.list.items[word], catalog_module(catalog, i)->path);
            best = MIN(best, matches[i]);
        }
        /* What matched in an earlier input still does. */
        if (filter->best_of_files[word] != NO_MATCH)
            best = filter->best_of_files[word];
        for (u32 i = 0; i < catalog->modules.count; i++)
            filter->module_matches.items[i] |= best != NO_MATCH && matches[i] <= best;
        filter->best_of_files[word] = best;
    }
}

bool code_filter_has_symbols(const struct code_filter *filter)
{
    return filter->functions.matcher;
}

bool code_filter_has_names(const struct code_filter *filter)
{
    return code_filter_has_places(filter) || filter->callers.matcher;
}

bool code_filter_has_places(const struct code_filter *filter)
{
    return filter->files.list.count || filter->functions.matcher;
}

static bool accepts_module(const struct code_filter *filter, u32 module)
{
    return !filter->files.list.count || filter->module_matches.items[module];
}

static const struct location *location_for(const struct code_filter *filter,
                                           struct function_filter *functions,
                                           const struct scan_worker *worker, struct place place)
{
    struct resolver **resolver = &functions->resolvers[worker->number];
    if (UNLIKELY(!*resolver)) {
        *resolver = NEW(struct resolver);
        **resolver = (struct resolver){filter->symbols, matcher_details(functions->matcher)};
    }
    return resolve_cached(*resolver, place);
}

static bool has_code(const struct sample *sample)
{
    return (sample->has & (HAS_IP | HAS_PLACE)) || sample_has_stack(sample);
}

struct look_ahead {
    struct code_filter *filter;
    struct function_filter *functions;
    bool reads_stacks;
    const atomic_bool *cancel; /* the caller's, which may be NULL */
    atomic_bool is_settled;
};

struct seen_places {
    struct look_ahead *run;
    MAP(struct place_key, bool) places;
};

static void *create(void *run)
{
    struct seen_places *seen = NEW(struct seen_places);
    seen->run = run;
    return seen;
}

static void see(struct seen_places *seen, const struct scan_worker *worker, struct place place)
{
    struct look_ahead *run = seen->run;
    if (run->functions == &run->filter->functions && !accepts_module(run->filter, place.module))
        return;
    bool *is_known = map_put(&seen->places, place_key(place));
    if (*is_known)
        return;
    *is_known = true;
    matcher_glance(run->functions->matcher,
                   *location_for(run->filter, run->functions, worker, place));
    if (matcher_is_settled(run->functions->matcher))
        run->is_settled = true;
}

static void take(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct seen_places *seen = state;
    if (seen->run->cancel && *seen->run->cancel)
        seen->run->is_settled = true;
    if (seen->run->is_settled)
        return;
    if (sample->has & HAS_TRANSFERS) {
        locator_enter(&worker->locator, sample);
        for (size_t i = 0; i < sample->transfers.count; i++)
            if (sample->transfers.items[i].to)
                see(seen, worker, locate(&worker->locator, sample->transfers.items[i].to));
    } else if (seen->run->reads_stacks && has_code(sample)) {
        struct stack stack = walk_stack(seen->run->filter->unwinder, worker, sample);
        for (size_t i = 0; i < stack.count; i++)
            see(seen, worker, frame_call_site(&stack.frames[i]));
    } else if (sample->has & (HAS_IP | HAS_PLACE)) {
        see(seen, worker, locate_sample(&worker->locator, sample));
    }
}

static void merge(void *into, void *from)
{
    map_merge(&((struct seen_places *)into)->places, &((struct seen_places *)from)->places, NULL);
}

static void destroy(void *state)
{
    map_free(&((struct seen_places *)state)->places);
    free(state);
}

static void look_ahead(struct code_filter *filter, struct function_filter *functions,
                       struct scan scan, u32 kinds, bool reads_stacks)
{
    if (!functions->matcher || matcher_is_settled(functions->matcher))
        return;
    const struct consumer_type type = {kinds, .create = create, .take = take, .merge = merge,
                                       .destroy = destroy};
    struct look_ahead run = {filter, functions, reads_stacks, scan.cancel};
    CLEANUP(consumer_free) struct consumer consumer;
    consumer_init(&consumer, &type, &run, scan.jobs);
    scan.cancel = &run.is_settled;
    scan.is_quiet = true;
    scan_samples(&scan, &(struct consumer *){&consumer}, 1);
    unwinder_end_scan(filter->unwinder, NULL);

    const struct seen_places *seen = consumer_result(&consumer);
    VEC(struct place) places = {0};
    map_each (entry, &seen->places)
        vec_push(&places, key_place(entry->key));
    matcher_offer(functions->matcher, places.items, places.count);
    vec_free(&places);
    /* The matcher may now need more details. */
    forget_locations(functions, filter->jobs);
}

void code_filter_look_ahead(struct code_filter *filter, struct scan scan, u32 kinds,
                            enum symbol_scope scope)
{
    if (scope == SYMBOLS_OF_STACKS && filter->functions.matcher && filter->allows_inlined)
        matcher_set_rule(filter->functions.matcher, INLINED_ALIKE);
    look_ahead(filter, &filter->callers, scan, kinds, true);
    if (scope != SYMBOLS_LATER)
        look_ahead(filter, &filter->functions, scan, kinds, scope == SYMBOLS_OF_STACKS);
}

void code_filter_offer(struct code_filter *filter, const struct place *places, size_t count)
{
    if (!filter->functions.matcher)
        return;
    VEC(struct place) inside = {0};
    for (size_t i = 0; i < count; i++)
        if (accepts_module(filter, places[i].module))
            vec_push(&inside, places[i]);
    matcher_offer(filter->functions.matcher, inside.items, inside.count);
    vec_free(&inside);
}

bool code_filter_accepts_stack(struct code_filter *filter, struct scan_worker *worker,
                               const struct sample *sample)
{
    const struct function_matcher *matcher = filter->callers.matcher;
    if (!matcher || !has_code(sample))
        return !matcher;
    atomic_bool *seen = sample_has_stack(sample) ? &filter->saw_stack : &filter->saw_code;
    if (!*seen)
        *seen = true;
    struct stack stack = walk_stack(filter->unwinder, worker, sample);
    for (size_t i = 0; i < stack.count; i++)
        if (matcher_accepts_location(matcher, *location_for(filter, &filter->callers, worker,
                                                            frame_call_site(&stack.frames[i]))))
            return true;
    return stack.is_truncated &&
           matcher_accepts(matcher, (struct function){.kind = FUNCTION_TRUNCATED});
}

bool code_filter_accepts_instruction(struct code_filter *filter, struct scan_worker *worker,
                                     const struct sample *sample)
{
    if (!(sample->has & (HAS_IP | HAS_PLACE)))
        return false;
    struct place place = locate_sample(&worker->locator, sample);
    const struct function_matcher *matcher = filter->functions.matcher;
    return accepts_module(filter, place.module) &&
           (!matcher || matcher_accepts_location(
                            matcher, *location_for(filter, &filter->functions, worker, place)));
}

bool code_filter_accepts_place(const struct code_filter *filter, struct place place)
{
    const struct function_matcher *matcher = filter->functions.matcher;
    return accepts_module(filter, place.module) &&
           (!matcher || matcher_accepts_location(
                            matcher, resolve(filter->symbols, place, matcher_details(matcher))));
}

bool code_filter_accepts_function(const struct code_filter *filter, struct function function)
{
    const struct function_matcher *matcher = filter->functions.matcher;
    return accepts_module(filter, function.module) &&
           (!matcher || matcher_accepts(matcher, function));
}

static bool is_chosen(const void *filter, struct function function)
{
    return code_filter_accepts_function(filter, function);
}

static bool is_under(const void *filter, struct function function)
{
    return matcher_accepts(((const struct code_filter *)filter)->callers.matcher, function);
}

void code_filter_add_to_calls(const struct code_filter *filter, struct call_filter *calls)
{
    calls->is_chosen = code_filter_has_places(filter) ? is_chosen : NULL;
    calls->is_under = filter->callers.matcher ? is_under : NULL;
    calls->code_context = filter;
}

void code_filter_explain(const struct code_filter *filter, struct notes *notes)
{
    const struct catalog *catalog = symbols_catalog(filter->symbols);
    for (size_t i = 0; i < filter->files.list.count; i++) {
        const char *word = filter->files.list.items[i].text;
        if (filter->best_of_files[i] != NO_MATCH)
            continue;
        struct suggestions suggestions = {0};
        for (u32 module = FIRST_NAMED_MODULE; module < catalog->modules.count; module++)
            suggest(&suggestions, word, path_basename(catalog_module(catalog, module)->path));
        note_unmatched(notes, "dso", word, &suggestions);
    }
    if (filter->functions.matcher)
        matcher_explain(filter->functions.matcher, notes);
    if (filter->callers.matcher)
        matcher_explain(filter->callers.matcher, notes);
    if (filter->saw_code && !filter->saw_stack)
        note(notes, &under_without_stacks, 0, NO_OFFSET);
}
