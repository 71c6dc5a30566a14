#include "symbols/jit_code.h"

#include "base/escape.h"
#include "symbols/elf_file.h"
#include "symbols/search.h"

static void list_functions(struct jit_code *code, struct symtab *table)
{
    struct jit_record record, lines = {0};
    while (jitdump_next(&code->dump, &record)) {
        if (record.type == JIT_LINES)
            lines = record;
        if (record.type != JIT_LOAD)
            continue;
        struct jit_function function = {record.offset, record.size, record.address};
        if (lines.address == record.address)
            function.lines = lines.lines;
        lines = (struct jit_record){0};
        vec_push(&code->functions, function);
        if (*record.name)
            symtab_add(table, (struct listed_symbol){record.offset, record.size, record.name});
    }
}

struct jit_code *jit_code_open(const char *path, struct symtab *table, struct error *error)
{
    struct jit_code *code = NEW(struct jit_code);
    if (!map_regular_file(path, &code->content, error) ||
        !(jitdump_open(&code->dump, code->content.bytes) ||
          fail(error, "offset 0x0: it has no jitdump header"))) {
        jit_code_free(code);
        return NULL;
    }
    list_functions(code, table);
    return code;
}

void jit_code_free(struct jit_code *code)
{
    if (!code)
        return;
    mapped_close(&code->content);
    vec_free(&code->functions);
    free(code);
}

static const struct jit_function *function_holding(const struct jit_code *code, u64 offset)
{
    const struct jit_function *function = vec_floor(&code->functions, offset);
    return function && offset - function->offset < function->size ? function : NULL;
}

bool jit_code_address(const struct jit_code *code, u64 offset, u64 *address)
{
    const struct jit_function *function = function_holding(code, offset);
    if (function)
        *address = function->address + (offset - function->offset);
    return function;
}

/* node 20 at times writes freed memory in place of a path. */
static bool is_path(struct span text)
{
    AUTO_BUFFER printable = {0};
    put_printable(&printable, text);
    return text.size && printable.size == text.size;
}

struct source_line jit_code_line(const struct jit_code *code, u64 offset)
{
    const struct jit_function *function = function_holding(code, offset);
    if (!function || !function->lines.size)
        return (struct source_line){0};
    u64 address = function->address + (offset - function->offset);
    struct jit_line line = {0}, best = {function->address};
    for (struct span lines = function->lines; jitdump_next_line(&code->dump, &lines, &line);)
        if (line.address <= address && line.address >= best.address)
            best = line;
    return is_path(best.file) && best.number <= INT32_MAX
               ? (struct source_line){(const char *)best.file.data, best.number}
               : (struct source_line){0};
}
