#include "diff/arcs.h"

#include "base/escape.h"
#include "base/key_list.h"
#include "base/sort.h"
#include "base/workers.h"
#include "diff/figures.h"
#include "diff/keys.h"

enum {
    /* Enough that one bucket's rows fit a core's own cache. */
    BUCKET_BITS = 8,
    BUCKETS = 1 << BUCKET_BITS,
    KEY_WORDS = offsetof(struct arc, weight) / sizeof(u64),
    STANDINGS = 256,
    ARCS_WORTH_A_THREAD = 4096,
    MOST_JOBS = 16, /* each has a bucket's table and a block's copy */
};

/* What rows of either side fold to. They are numbered from 1, in the order of the result's keys. */
struct name {
    struct folded_code code;
    enum side side;
    u32 number; /* of one of the side's rows */
};

/* Small, since both ends of every arc look here. */
struct row_name {
    u32 name;
    bool keeps_offset;
};

struct folded_block {
    struct arc_block *block;
    enum side side;
    size_t starts[BUCKETS + 1];
};

/* An arc's `weight` is the old side's here. */
struct joined {
    struct arc arc;
    u64 new_weight;
    u64 rank;
};

/* What a pair of weights comes to. No row has two weights of 0. */
struct standing {
    u32 event;
    u64 old, new;
    u64 rank;
    bool exceeds_limit;
};

/* One worker's part of the result. */
struct joiner {
    struct key_list sums;
    VEC(struct joined) kept;      /* whatever their rank */
    VEC(struct joined) finalists; /* the others that may be among the first `top` of their event */
    size_t last_cut;              /* how many were left when they were last cut */
    /* By event: */
    struct joined *last; /* of enough rows; it has no weight until then */
    size_t *omitted;
    struct standing standings[STANDINGS]; /* most rows are light, and so have weights in common */
};

struct joining {
    const struct comparer *comparer;
    VEC(struct folded_code) codes; /* by name, less one */
    struct row_name *names[SIDES]; /* by a row's number */
    VEC(struct folded_block) blocks;
    struct joiner *joiners; /* by worker */
    unsigned jobs;
};

static int compare_texts(const char *a, const char *b)
{
    return a == b ? 0 : !a || !b ? COMPARE(!a, !b) : strcmp(a, b);
}

static int compare_names(const void *left, const void *right)
{
    const struct folded_code *a = &((const struct name *)left)->code,
                             *b = &((const struct name *)right)->code;
    return a->file != b->file ? strcmp(a->file->path, b->file->path)
                              : compare_texts(a->symbol, b->symbol);
}

/* Nearly all symbols are printable as they are, and few will be shown, so few are copied. */
static struct folded_code printable_code(struct comparer *comparer, enum side side, size_t row)
{
    struct folded_code code = fold_code(comparer, side, row, &comparer->keys.items[1]);
    if (code.symbol && !is_plain_text(span_of(code.symbol)))
        code.symbol = keep_printable(comparer, code.symbol);
    return code;
}

static void number_names(struct joining *joining, struct comparer *comparer)
{
    VEC(struct name) names = {0};
    for (enum side side = OLD; side < SIDES; side++) {
        const struct table *table = comparer->tables[side];
        joining->names[side] = xcalloc(table->arcs->numbers, sizeof(struct row_name));
        /* An unknown place comes after all others. */
        joining->names[side][0].name = UINT32_MAX;
        for (size_t row = 0; row < table->rows.count; row++)
            if (comparer->event_of[side][table->rows.items[row]] != UNPAIRED)
                vec_push(&names,
                         (struct name){printable_code(comparer, side, row), side,
                                       (u32)table_get(table, row, table->arcs->number_column)});
    }
    vec_sort_in_parallel(&names, compare_names, comparer->options->jobs);
    vec_each (name, &names) {
        if (name == names.items || compare_names(name - 1, name))
            vec_push(&joining->codes, name->code);
        joining->names[name->side][name->number] =
            (struct row_name){(u32)joining->codes.count, name->code.keeps_offset};
    }
    vec_free(&names);
}

static const struct folded_code *code_named(const struct joining *joining, u32 name)
{
    return name == UINT32_MAX ? NULL : &joining->codes.items[name - 1];
}

static unsigned bucket_of(const struct arc *arc)
{
    u64 hash = (((u64)arc->ends[0] << 32 | arc->ends[1]) * 0x9e3779b97f4a7c15 + arc->offsets[0]);
    return (unsigned)((hash * 0xd6e8feb86659fd93 + arc->offsets[1]) * 0x9e3779b97f4a7c15 >>
                      (64 - BUCKET_BITS));
}

/* Gives the arcs the keys of both sides, and sorts them by bucket. */
static void fold_block(void *context, UNUSED unsigned worker, size_t index)
{
    struct joining *joining = context;
    struct folded_block *folded = &joining->blocks.items[index];
    struct arc_block *block = folded->block;
    AUTO_FREE struct arc *arcs = xreallocarray(NULL, block->count + 1, sizeof *arcs);
    size_t count = 0, next[BUCKETS];
    for (const struct arc *own = block->items; own < block->items + block->count; own++) {
        struct arc *arc = &arcs[count];
        *arc = *own;
        arc->event = joining->comparer->event_of[folded->side][own->event];
        if (arc->event == UNPAIRED)
            continue;
        for (size_t end = 0; end < ARC_ENDS; end++) {
            struct row_name row = joining->names[folded->side][own->ends[end]];
            arc->ends[end] = row.name;
            arc->offsets[end] = row.keeps_offset ? own->offsets[end] : 0;
        }
        count++;
        folded->starts[bucket_of(arc) + 1]++;
    }
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        folded->starts[bucket + 1] += next[bucket] = folded->starts[bucket];
    for (size_t i = 0; i < count; i++)
        block->items[next[bucket_of(&arcs[i])]++] = arcs[i];
}

static struct folded_row row_of(const struct joined *joined)
{
    u64 old = joined->arc.weight, new = joined->new_weight;
    return (struct folded_row){{{old, old, old != 0}, {new, new, new != 0}}};
}

/* As the result will be sorted. */
static int compare_joined(const void *left, const void *right)
{
    const struct joined *x = left, *y = right;
    const struct arc *a = &x->arc, *b = &y->arc;
    int order = a->event != b->event ? COMPARE(a->event, b->event)
                : x->rank != y->rank ? COMPARE(y->rank, x->rank)
                                     : COMPARE(a->mark, b->mark);
    for (size_t end = 0; !order && end < ARC_ENDS; end++)
        order = a->ends[end] != b->ends[end] ? COMPARE(a->ends[end], b->ends[end])
                                             : COMPARE(a->offsets[end], b->offsets[end]);
    return order;
}

static void cut_finalists(struct joiner *joiner, size_t top)
{
    vec_sort(&joiner->finalists, compare_joined);
    size_t kept = 0, place = 0;
    vec_each (row, &joiner->finalists) {
        u32 event = row->arc.event;
        place = kept && joiner->finalists.items[kept - 1].arc.event == event ? place + 1 : 1;
        if (place == top)
            joiner->last[event] = *row;
        if (place <= top)
            joiner->finalists.items[kept++] = *row;
        else
            joiner->omitted[event]++;
    }
    joiner->finalists.count = joiner->last_cut = kept;
}

static struct standing find_standing(const struct comparer *comparer, const struct joined *row)
{
    struct folded_row sums = row_of(row);
    struct judgement judgement = judge_change(comparer, row->arc.event, &sums);
    return (struct standing){row->arc.event, row->arc.weight, row->new_weight,
                             rank_of(comparer, &judgement),
                             exceeds_limit(comparer->options, &judgement)};
}

static void consider(const struct comparer *comparer, struct joiner *joiner, struct joined *row)
{
    const u32 event = row->arc.event;
    const size_t top = comparer->options->top;
    struct standing *standing =
        &joiner->standings[(row->arc.weight * 17 + row->new_weight + (u64)event * 101) % STANDINGS];
    if (standing->event != event || standing->old != row->arc.weight ||
        standing->new != row->new_weight)
        *standing = find_standing(comparer, row);
    row->rank = standing->rank;
    const struct joined *last = &joiner->last[event];
    if (!top || standing->exceeds_limit) {
        vec_push(&joiner->kept, *row);
    } else if ((last->arc.weight || last->new_weight) && compare_joined(last, row) < 0) {
        joiner->omitted[event]++;
    } else {
        vec_push(&joiner->finalists, *row);
        if (joiner->finalists.count / 2 > MAX(joiner->last_cut, top))
            cut_finalists(joiner, top);
    }
}

static void sum_bucket(const struct joining *joining, size_t bucket, struct key_list *sums)
{
    size_t count = 0;
    vec_each (folded, &joining->blocks)
        count += folded->starts[bucket + 1] - folded->starts[bucket];
    key_list_start(sums, count, KEY_WORDS + SIDES);
    vec_each (folded, &joining->blocks) {
        for (size_t i = folded->starts[bucket]; i < folded->starts[bucket + 1]; i++) {
            const struct arc *arc = &folded->block->items[i];
            hash_word *sum = key_list_put(sums, (const void *)arc, KEY_WORDS, KEY_WORDS + SIDES);
            sum[folded->side] = add_saturating(sum[folded->side], arc->weight);
        }
    }
}

static void join_bucket(void *context, unsigned worker, size_t index)
{
    const struct joining *joining = context;
    const struct comparer *comparer = joining->comparer;
    struct joiner *joiner = &joining->joiners[worker];
    if (!joiner->last) {
        joiner->last = xcalloc(comparer->events.count, sizeof *joiner->last);
        joiner->omitted = xcalloc(comparer->events.count, sizeof *joiner->omitted);
    }
    sum_bucket(joining, index, &joiner->sums);
    for (size_t i = 0; i < joiner->sums.count; i++) {
        struct joined row;
        memcpy(&row, joiner->sums.words.items + i * (KEY_WORDS + SIDES),
               offsetof(struct joined, rank));
        consider(comparer, joiner, &row);
    }
}

static void join_arcs(struct joining *joining)
{
    size_t count = 0;
    for (enum side side = OLD; side < SIDES; side++) {
        vec_each (block, &joining->comparer->tables[side]->arcs->blocks) {
            vec_push(&joining->blocks, (struct folded_block){block, side});
            count += block->count;
        }
    }
    joining->jobs = (unsigned)MIN(MIN(joining->comparer->options->jobs, MOST_JOBS),
                                  count / ARCS_WORTH_A_THREAD + 1);
    joining->joiners = xcalloc(joining->jobs, sizeof *joining->joiners);
    run_parallel(joining->jobs, joining->blocks.count, fold_block, joining);
    run_parallel(joining->jobs, BUCKETS, join_bucket, joining);
}

static void joiner_free(struct joiner *joiner)
{
    key_list_free(&joiner->sums);
    vec_free(&joiner->kept);
    vec_free(&joiner->finalists);
    free(joiner->last);
    free(joiner->omitted);
}

static void visit_row(struct comparer *comparer, const struct joining *joining,
                      const struct joined *row, joined_row_visitor *visit, void *context)
{
    const struct arc *arc = &row->arc;
    u64 key[2 + ARC_ENDS * PLACE_WORDS] = {0, number_word(comparer, arc->mark)};
    for (size_t end = 0; end < ARC_ENDS; end++) {
        const struct folded_code *code = code_named(joining, arc->ends[end]);
        if (code)
            put_place_words(comparer, code, arc->offsets[end], key + 2 + end * PLACE_WORDS);
    }
    struct folded_row sums = row_of(row);
    visit(context, arc->event, key, &sums);
}

size_t fold_arcs(struct comparer *comparer, joined_row_visitor *visit, void *context)
{
    struct joining joining = {comparer};
    number_names(&joining, comparer);
    join_arcs(&joining);
    size_t omitted = 0;
    for (unsigned worker = 0; worker < joining.jobs; worker++) {
        struct joiner *joiner = &joining.joiners[worker];
        vec_each (row, &joiner->kept)
            visit_row(comparer, &joining, row, visit, context);
        vec_each (row, &joiner->finalists)
            visit_row(comparer, &joining, row, visit, context);
        for (size_t event = 0; joiner->omitted && event < comparer->events.count; event++) {
            comparer->result->events.items[event].rows += joiner->omitted[event];
            omitted += joiner->omitted[event];
        }
        joiner_free(joiner);
    }
    free(joining.joiners);
    vec_free(&joining.codes);
    vec_free(&joining.blocks);
    free(joining.names[OLD]);
    free(joining.names[NEW]);
    return omitted;
}
