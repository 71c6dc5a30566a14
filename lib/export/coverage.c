/*
 * The compiler may have made many copies of a source function: one for each template argument, and
 * one for each place where it was inlined. Within a copy, a line ran as often as its busiest
 * instruction. The copies add up.
 */
#include "export/coverage.h"

#include <unistd.h>

#include "base/text.h"
#include "symbols/source_map.h"

/* The code of one symbol. A function has several if the compiler moved its cold code out. */
struct piece {
    const struct outline *function;
    u64 entry; /* of that function */
    u64 start, end;
};

struct pieces {
    VEC(struct piece) list;
};

/* The real function itself, or one call that was inlined into it. */
struct copy {
    struct source_line first; /* of its own lines */
    u64 entries;
    bool is_seen, has_run;
};

struct line_key {
    const char *file;
    u64 number;
};

struct copy_line {
    const struct inlined_call *copy;
    struct line_key line;
};

struct function_key {
    const char *file, *name;
};

struct function_count {
    u32 line;
    u64 entries;
};

struct collector {
    struct coverage *coverage;
    const struct target *target;
    const struct executions *executions;
    struct source_paths *paths;
    MAP(const char *, const char *) absolute_paths;
    MAP(struct line_key, u64) lines;
    MAP(struct function_key, struct function_count) functions;

    /* Of the real function in hand, whose own copy is NULL. */
    MAP(const struct inlined_call *, struct copy) copies;
    MAP(struct copy_line, u64) copy_lines;
    u64 jumps_to_entry;
};

static void put_without_dots(struct buffer *out, const char *path)
{
    struct span rest = span_of(path), word;
    while ((word = span_next_word(&rest, "/")).size) {
        if (span_equals(word, "..")) {
            while (out->size && out->data[--out->size] != '/')
                ;
        } else if (!span_equals(word, ".")) {
            put_char(out, '/');
            put_bytes(out, word.data, word.size);
        }
    }
}

/* Units reach one header by different paths, and genhtml makes a folder of each part of a path. */
static const char *absolute_path(struct collector *collector, const char *path)
{
    const char **known = map_put(&collector->absolute_paths, path);
    if (*known)
        return *known;
    /* After a symbolic link, only the file system knows where ".." leads. */
    AUTO_FREE char *real = strstr(path, "/../") ? realpath(path, NULL) : NULL;
    AUTO_FREE char *here = *path == '/' || real ? NULL : getcwd(NULL, 0);
    AUTO_BUFFER text = {0};
    put_without_dots(&text, here ? here : "");
    put_without_dots(&text, real ? real : path);
    return *known = pool_intern(&collector->coverage->texts, span_of(buffer_text(&text)));
}

static struct source_line known_line(struct collector *collector, const char *file, u32 number)
{
    return file && number ? (struct source_line){absolute_path(collector, file), number}
                          : (struct source_line){0};
}

static struct source_line call_line(struct collector *collector, const struct inlined_call *call)
{
    return known_line(collector, unit_file(call->unit, call->file, collector->paths), call->line);
}

static void count_line(struct collector *collector, const struct inlined_call *copy,
                       struct source_line line, u64 count)
{
    if (!line.number)
        return;
    u64 *most = map_put(&collector->copy_lines, {copy, {line.file, line.number}});
    *most = MAX(*most, count);
}

/* An instruction belongs to its own copy and to all that this one was inlined into. */
static void enter_copies(struct collector *collector, const struct inlined_call *call,
                         struct source_line line, u64 count)
{
    for (;; line = call_line(collector, call), call = call->outer) {
        struct copy *copy = map_put(&collector->copies, call);
        bool is_new = !copy->is_seen || (count && !copy->has_run);
        if (!copy->is_seen)
            *copy = (struct copy){.entries = count, .is_seen = true};
        if (!copy->first.number)
            copy->first = line;
        copy->has_run |= count != 0;
        if (!call || !is_new)
            return;
    }
}

static void take_instruction(struct collector *collector, const struct piece *piece,
                             const struct instruction *instruction)
{
    struct unit *unit = piece->function->unit;
    u64 address = instruction->address;
    struct source_line line = unit_line(unit, address, collector->paths);
    line = known_line(collector, line.file, line.number);
    const struct inlined_call *call = inlined_call_at(unit, address);
    struct instruction_runs runs =
        runs_of(collector->executions, instruction->address, instruction->length);
    enter_copies(collector, call, line, runs.count);
    count_line(collector, call, line, runs.count);
    if (type_is_jump(instruction->type) && instruction->has_target &&
        instruction->target == piece->entry)
        collector->jumps_to_entry += runs.taken;
    if (type_is_conditional(instruction->type) && line.number)
        vec_push(&collector->coverage->list,
                 (struct covered){line.file, COVERED_BRANCH, line.number, NULL,
                                  instruction->address, runs.count, runs.taken});
}

static void take_piece(struct collector *collector, const struct piece *piece)
{
    struct instruction instruction;
    for (u64 address = piece->start;
         address < piece->end && target_instruction(collector->target, address, &instruction);
         address = add_saturating(address, instruction.length))
        take_instruction(collector, piece, &instruction);
}

static void count_function(struct collector *collector, const struct declaration *declaration,
                           struct source_line first, u64 entries)
{
    if (!first.number)
        return;
    const char *name = declaration->function->entry.symbol.raw_name;
    name = pool_intern(&collector->coverage->texts, span_of(name));
    struct function_count *function = map_put(&collector->functions, {first.file, name});
    u32 line = declaration->line ? declaration->line : first.number;
    function->line = function->line ? MIN(function->line, line) : line;
    function->entries = add_saturating(function->entries, entries);
}

static void end_function(struct collector *collector, const struct outline *function)
{
    map_each (copy, &collector->copies) {
        const struct inlined_call *call = copy->key;
        /* A loop may start at the entry; and samples may show the body and miss the entry. */
        u64 entries = copy->value.entries;
        entries -= call ? 0 : MIN(entries, collector->jumps_to_entry);
        entries = MAX(entries, (u64)copy->value.has_run);
        count_function(collector, call ? call->callee : function->declaration, copy->value.first,
                       entries);
        /* The line of an inlined call often has no instruction of its own. */
        if (call)
            count_line(collector, call->outer, call_line(collector, call), entries);
    }
    map_each (line, &collector->copy_lines) {
        u64 *sum = map_put(&collector->lines, line->key.line);
        *sum = add_saturating(*sum, line->value);
    }
    /* Not cleared, or every small function would pay for the size of the largest. */
    map_free(&collector->copies);
    map_free(&collector->copy_lines);
    collector->jumps_to_entry = 0;
}

/* A function's pieces come together, the one that calls enter first. */
static int compare_pieces(const void *first, const void *second)
{
    const struct piece *a = first, *b = second;
    return a->entry != b->entry ? COMPARE(a->entry, b->entry)
                                : COMPARE(a->start - a->entry, b->start - b->entry);
}

/* By the symbols, which never overlap, whatever the debug information says. */
static struct pieces list_pieces(const struct target *target)
{
    struct image *image = target_image(target);
    const struct symtab *symbols = target_symbols(target);
    struct pieces pieces = {0};
    vec_each (stretch, &symbols->stretches) {
        const struct outline *function =
            stretch->entry ? source_function_at(image, stretch->start) : NULL;
        if (!function || !function->ranges.list.count)
            continue;
        u64 end = add_saturating(stretch->entry->symbol.start, stretch->entry->symbol.size);
        if (stretch != vec_last(&symbols->stretches))
            end = MIN(end, stretch[1].start);
        vec_push(&pieces.list,
                 (struct piece){function, function->ranges.list.items->start, stretch->start, end});
    }
    vec_sort(&pieces.list, compare_pieces);
    return pieces;
}

static int compare_covered(const void *first, const void *second)
{
    const struct covered *a = first, *b = second;
    if (a->file != b->file)
        return strcmp(a->file, b->file);
    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    if (a->line != b->line)
        return COMPARE(a->line, b->line);
    return a->name ? strcmp(a->name, b->name) : COMPARE(a->address, b->address);
}

static void list_sums(struct collector *collector)
{
    struct coverage *coverage = collector->coverage;
    map_each (line, &collector->lines)
        vec_push(&coverage->list, (struct covered){line->key.file, COVERED_LINE,
                                                   (u32)line->key.number, .count = line->value});
    map_each (function, &collector->functions)
        vec_push(&coverage->list,
                 (struct covered){function->key.file, COVERED_FUNCTION, function->value.line,
                                  function->key.name, .count = function->value.entries});
    map_free(&collector->lines);
    map_free(&collector->functions);
    vec_sort(&coverage->list, compare_covered);
}

void coverage_make(struct coverage *coverage, const struct target *target,
                   const struct executions *executions)
{
    struct collector collector = {coverage, target, executions, target_source_paths(target)};
    struct pieces pieces = list_pieces(target);
    vec_each (piece, &pieces.list) {
        take_piece(&collector, piece);
        if (piece == vec_last(&pieces.list) || piece[1].function != piece->function)
            end_function(&collector, piece->function);
    }
    vec_free(&pieces.list);
    list_sums(&collector);
    struct image *image = target_image(target);
    vec_each (block, &executions->blocks)
        coverage->blocks_without_source +=
            !target_function(target, block->start) || !source_function_at(image, block->start);
    map_free(&collector.absolute_paths);
}

void coverage_free(struct coverage *coverage)
{
    vec_free(&coverage->list);
    pool_free(&coverage->texts);
}
