/*
 * Which file of the old side is which of the new. Equal base names decide; among the files that are
 * left, shared symbols do; and last, the busiest file of one side is that of the other.
 */
#include "diff/state.h"

enum {
    FILES_NAMED = 3
};

/* Less than this share of either side is not worth a remark. */
static const double NOTABLE = 0.01;

static size_t look_up_file(struct comparer *comparer, enum side side, size_t row, size_t column)
{
    const u64 cell[] = {table_get(comparer->tables[side], row, column)};
    const u64 *known = hashmap_get(&comparer->file_numbers, cell);
    if (known)
        return *known - 1;
    const char *path = compared_text(comparer, side, row, column);
    const char *name = table_keep(comparer->result, span_of(path_basename(path)));
    u64 *by_name = hashmap_put(&comparer->file_numbers, (u64[]){(uintptr_t)name});
    if (!*by_name) {
        vec_push(&comparer->files, (struct compared_file){name, path, comparer->files.count});
        *by_name = comparer->files.count;
    }
    u64 number = *by_name;
    *hashmap_put(&comparer->file_numbers, cell) = number;
    struct compared_file *file = &comparer->files.items[number - 1];
    if (!file->seen[side])
        file->path = path;
    file->seen[side] = true;
    return number - 1;
}

/* Neighbouring rows are mostly in one file. */
static size_t file_number(struct comparer *comparer, enum side side, size_t row, size_t column)
{
    u64 cell = table_get(comparer->tables[side], row, column);
    if (cell != comparer->last_file.cell)
        comparer->last_file =
            (struct numbered_file){cell, look_up_file(comparer, side, row, column)};
    return comparer->last_file.number;
}

const struct compared_file *file_of(struct comparer *comparer, enum side side, size_t row,
                                    const struct compared_key *key)
{
    size_t column = key->columns[side][PART_DSO];
    if (!table_has(comparer->tables[side], row, column))
        return NULL;
    size_t number = file_number(comparer, side, row, column);
    return &comparer->files.items[comparer->files.items[number].same_as];
}

/* A place of a row. A row's weight is split among its places. */
struct sighting {
    enum side side;
    size_t file;
    const char *symbol;
    bool has_offset;
    double share;
};

/* In the order of `ranking`, unless that is NULL. */
static void visit_places(struct comparer *comparer, enum side side, const size_t *ranking,
                         void (*visit)(struct comparer *, const struct sighting *, void *),
                         void *context)
{
    const struct table *table = comparer->tables[side];
    double places = 0;
    vec_each (key, &comparer->keys)
        places += key->is_place;
    vec_each (key, &comparer->keys) {
        const size_t *columns = key->columns[side];
        for (size_t i = 0; key->is_place && i < table->rows.count; i++) {
            size_t row = ranking ? ranking[i] : i;
            u32 event = comparer->event_of[side][table->rows.items[row]];
            if (event == UNPAIRED || !table_has(table, row, columns[PART_DSO]))
                continue;
            double whole = comparer->events.items[event].sides[side].rows_weight * places *
                           (double)comparer->events.count;
            struct sighting sighting = {side, file_number(comparer, side, row, columns[PART_DSO]),
                                        table_get_text(table, row, columns[PART_SYMBOL]),
                                        table_has(table, row, columns[PART_OFFSET]),
                                        (double)table_get(table, row, comparer->weights[side]) /
                                            whole};
            visit(comparer, &sighting, context);
        }
    }
}

static void take_stock(struct comparer *comparer, const struct sighting *sighting, void *unnamed)
{
    struct compared_file *file = &comparer->files.items[sighting->file];
    file->has_symbols[sighting->side] |= sighting->symbol != NULL;
    file->weight[sighting->side] += sighting->share;
    if (sighting->has_offset && !sighting->symbol)
        ((double *)unnamed)[sighting->side] += sighting->share;
}

static bool is_single(const struct compared_file *file)
{
    return file->seen[OLD] != file->seen[NEW] && !file->is_paired && file->name[0] != '[';
}

struct election {
    struct hashmap owners; /* by symbol: the old file that has it, plus one */
    struct hashmap votes;  /* by old and new file */
};

static void vote(struct comparer *comparer, const struct sighting *sighting, void *context)
{
    struct election *election = context;
    if (!sighting->symbol || !is_single(&comparer->files.items[sighting->file]))
        return;
    u64 *owner = hashmap_put(&election->owners,
                             (u64[]){(uintptr_t)keep_printable(comparer, sighting->symbol)});
    if (sighting->side == OLD && !*owner)
        *owner = sighting->file + 1;
    else if (sighting->side == NEW && *owner)
        ++*hashmap_put(&election->votes, (u64[]){*owner - 1, sighting->file});
}

static void join(struct comparer *comparer, size_t before, size_t after)
{
    struct compared_file *old = &comparer->files.items[before],
                         *new = &comparer->files.items[after];
    if (!is_single(old) || !is_single(new))
        return;
    old->same_as = after;
    old->is_paired = new->is_paired = new->seen[OLD] = true;
    new->has_symbols[OLD] = old->has_symbols[OLD];
    new->weight[OLD] = old->weight[OLD];
    if (MAX(new->weight[OLD], new->weight[NEW]) >= NOTABLE)
        remark(&comparer->result->notes, "The file %s is compared with %s.", old->name, new->name);
}

/* Slots of the votes: the most first, then in the order in which the files were met. */
static int compare_votes(const void *left, const void *right)
{
    const u64 *a = *(const u64 *const *)left, *b = *(const u64 *const *)right;
    return a[2] != b[2]   ? COMPARE(b[2], a[2])
           : a[0] != b[0] ? COMPARE(a[0], b[0])
                          : COMPARE(a[1], b[1]);
}

static void join_by_symbols(struct comparer *comparer)
{
    bool has_singles = false;
    vec_each (file, &comparer->files)
        has_singles |= is_single(file);
    if (!has_singles)
        return;
    struct election election;
    hashmap_init(&election.owners, 1, 1);
    hashmap_init(&election.votes, 2, 1);
    /* A symbol that several old files have belongs to that of its heaviest row. */
    const struct table *old = comparer->tables[OLD];
    AUTO_FREE size_t *old_rows = old->arcs ? table_ranking(old) : NULL;
    visit_places(comparer, OLD, old_rows, vote, &election);
    visit_places(comparer, NEW, NULL, vote, &election);
    VEC(const u64 *) ranking = {0};
    hashmap_each (slot, &election.votes)
        vec_push(&ranking, slot);
    vec_sort(&ranking, compare_votes);
    vec_each (slot, &ranking)
        join(comparer, (*slot)[0], (*slot)[1]);
    vec_free(&ranking);
    hashmap_free(&election.owners);
    hashmap_free(&election.votes);
}

static void join_busiest(struct comparer *comparer)
{
    const struct compared_file *files = comparer->files.items;
    size_t best[SIDES] = {0};
    for (size_t i = 0; i < comparer->files.count; i++)
        for (enum side side = OLD; side < SIDES; side++)
            if (files[i].weight[side] > files[best[side]].weight[side])
                best[side] = i;
    /* Two files that have symbols and share none are different files. */
    if (comparer->files.count && files[best[OLD]].seen[OLD] && files[best[NEW]].seen[NEW] &&
        !(files[best[OLD]].has_symbols[OLD] && files[best[NEW]].has_symbols[NEW]))
        join(comparer, best[OLD], best[NEW]);
}

bool pair_files(struct comparer *comparer)
{
    double unnamed[SIDES] = {0}, lopsided[SIDES] = {0};
    for (enum side side = OLD; side < SIDES; side++)
        visit_places(comparer, side, NULL, take_stock, unnamed);
    join_by_symbols(comparer);
    join_busiest(comparer);

    size_t named = 0;
    vec_each (file, &comparer->files) {
        if (!file_is_lopsided(file))
            continue;
        enum side bare = file->has_symbols[OLD] ? NEW : OLD;
        unnamed[bare] -= file->weight[bare];
        lopsided[OLD] += file->weight[OLD];
        lopsided[NEW] += file->weight[NEW];
        if (MAX(file->weight[OLD], file->weight[NEW]) >= NOTABLE && named++ < FILES_NAMED)
            remark(&comparer->result->notes,
                   "The %s side has no symbols for %s, so that file is compared as a whole.",
                   bare == OLD ? "old" : "new", file->name);
    }
    if (MAX(unnamed[OLD], unnamed[NEW]) >= NOTABLE)
        remark(&comparer->result->notes,
               "Code without symbols (%.0f%% of a side) is compared by file and offset, which "
               "holds only within one build.",
               100 * MAX(unnamed[OLD], unnamed[NEW]));
    return MAX(lopsided[OLD], lopsided[NEW]) > 0.5;
}
