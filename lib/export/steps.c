#include "export/steps.h"

#include "model/catalog.h"

_Static_assert(MAX_EVENTS <= 1 << NARROW_EVENT_BITS, "every event must fit a narrow key");

void step_table_init(struct step_table *table, unsigned counters)
{
    hashmap_init(&table->narrow, NARROW_WORDS, counters);
    hashmap_init(&table->wide, WIDE_WORDS, counters);
}

void step_table_free(struct step_table *table)
{
    hashmap_free(&table->narrow);
    hashmap_free(&table->wide);
}

static bool narrow_key(const struct step *step, u64 *key)
{
    u32 module = step->to.module;
    return step->from.module == module && step->end.module == module &&
           !(module >> NARROW_MODULE_BITS) && !(step->flags >> NARROW_FLAG_BITS) &&
           !make_narrow_key(key, narrow_owner(step->event, module), step->flags, step->from.offset,
                            step->to.offset, step->end.offset - step->to.offset);
}

static struct step narrow_step(const u64 *key)
{
    u32 module = (u32)(key[1] >> NARROW_MODULE_SHIFT);
    u64 from = (u64)(i32)(u32)key[0], to = (u64)(i32)(u32)(key[0] >> 32);
    return (struct step){(u32)bits_of(key[1], NARROW_EVENT_SHIFT, NARROW_EVENT_BITS),
                         (u32)bits_of(key[1], 0, NARROW_FLAG_BITS),
                         {module, from},
                         {module, to},
                         {module, to + bits_of(key[1], NARROW_LENGTH_SHIFT, NARROW_LENGTH_BITS)}};
}

static void wide_key(const struct step *step, u64 *key)
{
    key[0] = step->event | (u64)step->from.module << 16 | (u64)step->to.module << 40;
    key[1] = step->flags | (u64)step->end.module << 32;
    key[2] = step->from.offset;
    key[3] = step->to.offset;
    key[4] = step->end.offset;
}

static struct step wide_step(const u64 *key)
{
    return (struct step){(u16)key[0],
                         (u32)key[1],
                         {(u32)bits_of(key[0], 16, 24), key[2]},
                         {(u32)(key[0] >> 40), key[3]},
                         {(u32)(key[1] >> 32), key[4]}};
}

void step_table_add(struct step_table *table, const struct step *step, const u64 *counters)
{
    u64 key[WIDE_WORDS];
    struct hashmap *map = &table->narrow;
    if (!narrow_key(step, key)) {
        wide_key(step, key);
        map = &table->wide;
    }
    u64 *sums = hashmap_put(map, key);
    for (unsigned i = 0; i < map->slot_words - map->key_words; i++)
        sums[i] += counters[i];
}

void step_table_merge(struct step_table *into, struct step_table *from)
{
    hashmap_add(&into->narrow, &from->narrow);
    hashmap_add(&into->wide, &from->wide);
}

static void visit_step(struct step step, const u64 *counters, bool timed, edge_visitor *visit,
                       void *context)
{
    if (step.flags & STEP_HAS_BRANCH) {
        u64 flags = (u64)(step.flags & STEP_RECORDED) << BRANCH_TYPE_SHIFT |
                    (step.flags & STEP_NOT_TAKEN ? BRANCH_NOT_TAKEN : 0) |
                    (step.flags & STEP_HAS_PREDICTION ? BRANCH_PREDICTED : 0);
        visit(context, step.event,
              &(struct edge){false, step.from, step.to, counters[STEP_COUNT], flags,
                             counters[STEP_MISPREDICTS]});
    }
    if (step.flags & STEP_HAS_RANGE)
        visit(context, step.event,
              &(struct edge){true, step.to, step.end, counters[STEP_COUNT],
                             .entered_from = step.from,
                             .spans_kernel = step.flags & STEP_SPANS_KERNEL,
                             .enters_kernel = step.flags & STEP_ENTERS_KERNEL,
                             .is_repeat = step.flags & STEP_IS_REPEAT,
                             .cycles = timed ? counters[STEP_CYCLES] : 0,
                             .timed = timed ? counters[STEP_TIMED] : 0});
}

void step_table_visit(const struct step_table *table, edge_visitor *visit, void *context)
{
    bool timed = table->narrow.slot_words == NARROW_WORDS + STEP_COUNTERS;
    hashmap_each (slot, &table->narrow)
        visit_step(narrow_step(slot), slot + NARROW_WORDS, timed, visit, context);
    hashmap_each (slot, &table->wide)
        visit_step(wide_step(slot), slot + WIDE_WORDS, timed, visit, context);
}
