#include "symbols/lines.h"

#include <dwarf.h>

#include "base/map.h"
#include "symbols/search.h"

/* Holds until the next row. Number 0 is code that has no line, or no code. */
struct row {
    u64 address;
    struct source_line line;
};

struct line_table {
    VEC(struct row) rows;
    VEC(const char *) files;      /* as libdw has them */
    _Atomic(const char *) *paths; /* for each file, once asked for */
    const char *directory;
};

const char *keep_source_path(struct source_paths *paths, const char *directory, const char *name)
{
    bool joins = directory && *directory == '/' && *name != '/';
    while (joins && !strncmp(name, "./", 2))
        name += 2;
    AUTO_FREE char *path = joins ? xasprintf("%s/%s", directory, name) : xstrdup(name);
    pthread_mutex_lock(&paths->lock);
    const char *kept = pool_intern(&paths->pool, span_of(path));
    pthread_mutex_unlock(&paths->lock);
    return kept;
}

static void add_row(struct line_table *table, struct row row)
{
    if (table->rows.count && vec_last(&table->rows)->address == row.address)
        table->rows.count--;
    vec_push(&table->rows, row);
}

static const char *path_of(struct line_table *table, u64 index, struct source_paths *paths)
{
    const char *name = index < table->files.count ? table->files.items[index] : NULL;
    /* Before DWARF 5, file 0 is none, and this is what libdw calls it. */
    if (!name || !strcmp(name, "???"))
        return NULL;
    if (!table->paths[index])
        table->paths[index] = keep_source_path(paths, table->directory, name);
    return table->paths[index];
}

/* Linkers move the code that they discard to address 0 or 1, from where it can reach live code. */
static bool has_discarded_code(const struct unit *unit, Dwarf_Lines *lines)
{
    u64 lowest;
    return !unit->image->is_first_revision &&
           !dwarf_lineaddr(dwarf_onesrcline(lines, 0), &lowest) && lowest <= 1;
}

/* The caller holds the image's lock. */
static bool find_program(struct unit *unit, struct span *program)
{
    /* libdw has decompressed the section in place. */
    const struct elf_file file = {.elf = dwarf_getelf(unit->image->dwarf)};
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(&file, ".debug_line", &header);
    Elf_Data *data =
        elf_getdata(section ? section : elf_file_section(&file, ".zdebug_line", &header), NULL);
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (!data || !data->d_buf ||
        dwarf_formudata(dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute), &offset) ||
        offset > data->d_size)
        return false;
    *program = (struct span){(const u8 *)data->d_buf + offset, data->d_size - offset};
    return true;
}

bool unit_rows(struct unit *unit, struct program_rows *rows)
{
    struct span program;
    pthread_mutex_lock(&unit->image->lock);
    bool is_found = find_program(unit, &program);
    pthread_mutex_unlock(&unit->image->lock);
    rows->list.count = 0;
    return is_found && run_line_program(program, unit->image->file->big_endian, rows);
}

static bool read_live_rows(struct line_table *table, struct unit *unit, struct source_paths *paths)
{
    struct span program;
    if (!find_program(unit, &program))
        return false;
    struct program_rows rows = {0};
    unit->image->has_broken_dwarf |=
        !run_line_program(program, unit->image->file->big_endian, &rows);
    vec_each (row, &rows.list) {
        bool has_line = row->number && row->number <= INT32_MAX;
        const char *path = has_line ? path_of(table, row->file, paths) : NULL;
        add_row(table, (struct row){row->address, {path, path ? row->number : 0}});
    }
    vec_free(&rows.list);
    return true;
}

static void read_rows(struct line_table *table, Dwarf_Lines *lines, size_t count,
                      struct source_paths *paths)
{
    MAP(const char *, const char *) kept_paths = {0};
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        struct row row = {0};
        int number;
        bool ends;
        if (dwarf_lineaddr(line, &row.address) || dwarf_lineno(line, &number) ||
            dwarf_lineendsequence(line, &ends))
            continue;
        const char *name = ends || number <= 0 ? NULL : dwarf_linesrc(line, NULL, NULL);
        if (name) {
            const char **path = map_put(&kept_paths, name);
            if (!*path)
                *path = keep_source_path(paths, table->directory, name);
            row.line = (struct source_line){*path, (unsigned)number};
        }
        add_row(table, row);
    }
    map_free(&kept_paths);
}

static struct line_table *read_table(struct unit *unit, struct source_paths *paths)
{
    struct line_table *table = NEW(struct line_table);
    Dwarf_Attribute attribute;
    Dwarf_Lines *lines;
    Dwarf_Files *files;
    size_t line_count, file_count;
    if (dwarf_getsrclines(&unit->die, &lines, &line_count) ||
        dwarf_getsrcfiles(&unit->die, &files, &file_count)) {
        unit->image->has_broken_dwarf |= dwarf_hasattr(&unit->die, DW_AT_stmt_list) != 0;
        return table;
    }
    table->directory = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    for (size_t i = 0; i < file_count; i++)
        vec_push(&table->files, dwarf_filesrc(files, i, NULL, NULL));
    table->paths = xcalloc(file_count, sizeof *table->paths);
    if (!has_discarded_code(unit, lines) || !read_live_rows(table, unit, paths))
        read_rows(table, lines, line_count, paths);
    return table;
}

static struct line_table *table_of(struct unit *unit, struct source_paths *paths)
{
    if (!unit->lines) {
        pthread_mutex_lock(&unit->image->lock);
        if (!unit->lines)
            unit->lines = read_table(unit, paths);
        pthread_mutex_unlock(&unit->image->lock);
    }
    return unit->lines;
}

struct source_line unit_line(struct unit *unit, u64 address, struct source_paths *paths)
{
    const struct line_table *table = table_of(unit, paths);
    const struct row *row = vec_floor(&table->rows, address);
    return row ? row->line : (struct source_line){0};
}

const char *unit_file(struct unit *unit, u64 index, struct source_paths *paths)
{
    return path_of(table_of(unit, paths), index, paths);
}

void line_table_free(struct line_table *table)
{
    if (!table)
        return;
    vec_free(&table->rows);
    vec_free(&table->files);
    free(table->paths);
    free(table);
}
