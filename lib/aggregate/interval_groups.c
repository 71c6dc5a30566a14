#include "aggregate/interval_groups.h"

static void add_duration(struct interval_row *row, const struct trace_interval *interval)
{
    const struct sample *begin = interval->begin;
    if (!row->durations.count || interval->duration > row->durations.max) {
        row->longest_time = begin->time;
        row->longest_cpu = begin->has & HAS_CPU ? begin->cpu : -1;
        row->longest_tid = begin->has & HAS_TID ? begin->tid : -1;
    }
    histogram_add(&row->durations, interval->duration);
    row->self = add_saturating(row->self, interval->self);
}

size_t interval_row_number(struct interval_groups *groups, const u64 *key)
{
    size_t *number = groups_put(&groups->numbers, key);
    if (!*number) {
        vec_push(&groups->rows, (struct interval_row){0});
        *number = groups->rows.count;
    }
    return *number;
}

static void take_interval(void *context, struct scan_worker *worker,
                          const struct trace_interval *interval)
{
    struct interval_groups *groups = context;
    struct grouper *grouper = &groups->numbers.grouper;
    if (!interval->begin)
        return;
    u64 key[MAX_GROUP_WORDS + MAX_OWN_WORDS];
    struct sample grouped;
    memcpy(&grouped, interval->begin, offsetof(struct sample, source));
    if (!groups->rules->classify(worker, interval, &grouped,
                                 key + groups->numbers.table.key_words - groups->rules->own_words))
        return;
    grouper_key(grouper, worker, &grouped, key);

    size_t number = interval_row_number(groups, key);
    struct interval_row *row = &groups->rows.items[number - 1];
    row->count++;
    row->unpaired += !interval->end;
    if (interval->timed)
        add_duration(row, interval);
    if (groups->rules->keeps_origins && (grouped.has & HAS_IP) &&
        grouper->code_key == GROUP_KEY_COUNT) {
        struct place place = locate_sample(&worker->locator, &grouped);
        ++*map_put(&groups->origins, {(u32)number - 1, place.module, place.offset});
    }
}

struct interval_groups *interval_groups_new(const struct group_setup *setup,
                                            const struct interval_rules *rules)
{
    struct interval_groups *groups = NEW(struct interval_groups);
    *groups = (struct interval_groups){
        rules, interval_pairer_new(INTERVAL_KINDS(rules->kind), take_interval, groups)};
    groups_init(&groups->numbers, setup, rules->own_words, sizeof(size_t));
    return groups;
}

void interval_groups_take(void *state, struct scan_worker *worker, const struct sample *sample)
{
    interval_pairer_add(((struct interval_groups *)state)->pairer, worker, sample);
}

void interval_groups_end_recording(void *state, struct notes *notes)
{
    struct interval_groups *groups = state;
    u64 unpaired = interval_pairer_end(groups->pairer, notes);
    if (unpaired && groups->rules->unpaired_note)
        note(notes, groups->rules->unpaired_note, unpaired, NO_OFFSET);
}

void interval_groups_destroy(void *state)
{
    struct interval_groups *groups = state;
    if (groups->pairer)
        interval_pairer_free(groups->pairer);
    groups_free(&groups->numbers);
    map_free(&groups->origins);
    vec_each (row, &groups->rows)
        histogram_free(&row->durations);
    vec_free(&groups->rows);
    free(groups);
}

static bool outranks(struct origin a, struct origin b)
{
    if (a.count != b.count)
        return a.count > b.count;
    return a.place.module != b.place.module ? a.place.module < b.place.module
                                            : a.place.offset < b.place.offset;
}

struct origin *commonest_origins(const struct interval_groups *groups, struct symbols *symbols)
{
    MAP(struct origin_key, u64) functions = {0};
    map_each (entry, &groups->origins) {
        struct function function =
            function_at(symbols, (struct place){entry->key.module, entry->key.offset});
        *map_put(&functions, {entry->key.row, function.module, function.offset}) += entry->value;
    }
    struct origin *best = xcalloc(groups->rows.count, sizeof *best);
    map_each (entry, &functions) {
        struct origin origin = {{entry->key.module, entry->key.offset}, entry->value};
        if (outranks(origin, best[entry->key.row]))
            best[entry->key.row] = origin;
    }
    map_free(&functions);
    return best;
}
