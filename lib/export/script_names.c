/* Names of threads, functions and files. The same few recur, so each worker remembers them. */
#include "base/escape.h"
#include "export/script_printer.h"

enum {
    CACHE_BITS = 12
};

/* Both are direct-mapped, so that memory does not follow the input. */
struct name_cache {
    struct known_text {
        const char *text;
        size_t size; /* 0 if it needs escaping */
    } texts[1 << CACHE_BITS];
    struct known_place {
        struct place place;
        const char *name; /* NULL outside any function */
        u64 start;
    } places[1 << CACHE_BITS];
};

struct name_cache *name_cache_new(void)
{
    return NEW(struct name_cache);
}

static size_t slot_of(u64 key)
{
    return (key * 0x9e3779b97f4a7c15) >> (64 - CACHE_BITS);
}

/* `text` must last as long as the printer. */
static void put_name(struct printer *printer, const char *text, struct buffer *out)
{
    struct known_text *known = &printer->names->texts[slot_of((uintptr_t)text)];
    if (LIKELY(known->text == text && known->size)) {
        put_bytes(out, text, known->size);
        return;
    }
    size_t start = out->size, size = strlen(text);
    put_printable(out, (struct span){(const u8 *)text, size});
    *known = (struct known_text){text, out->size - start == size ? size : 0};
}

void put_comm(struct printer *printer, const struct sample *sample, struct buffer *out)
{
    const char *name = tasks_name_of(&printer->worker->recording->tasks, sample);
    if (name) {
        put_name(printer, name, out);
    } else {
        put_char(out, ':');
        put_signed(out, sample->has & HAS_TID ? sample->tid : -1);
    }
}

/* An unused entry reads as "no function at 0 of MODULE_UNKNOWN", which is true. */
static const struct known_place *function_at(struct printer *printer, struct place place)
{
    struct known_place *known =
        &printer->names->places[slot_of(place.offset + ((u64)place.module << 40))];
    if (known->place.offset == place.offset && known->place.module == place.module)
        return known;
    const struct symbol *symbol = symbols_function(printer->symbols, place);
    *known = (struct known_place){place};
    if (symbol) {
        known->name = symbols_name(printer->symbols, symbol, NAME_SHORT);
        known->start = symbol->start;
    }
    return known;
}

void put_function(struct printer *printer, struct place place, bool is_return, u32 fields,
                  struct buffer *out)
{
    const struct known_place *function = function_at(
        printer, frame_call_site(&(struct frame){.place = place, .is_return = is_return}));
    if (!function->name) {
        put_text(out, "[unknown]");
        return;
    }
    put_name(printer, function->name, out);
    if (fields & SHOW_SYMOFF) {
        put_char(out, '+');
        put_address(out, place.offset - function->start);
    }
}

void put_dso(struct printer *printer, struct place place, u32 fields, struct buffer *out)
{
    if (!(fields & SHOW_DSO))
        return;
    const struct module *module = catalog_module(printer->worker->recording->catalog, place.module);
    put_text(out, " (");
    put_name(printer, module->path, out);
    if ((fields & SHOW_DSOFF) &&
        (module->kind == MODULE_KIND_FILE || module->kind == MODULE_KIND_KERNEL_MODULE)) {
        put_char(out, '+');
        put_address(out, place.offset);
    }
    put_char(out, ')');
}

static void put_source_line(struct printer *printer, struct place place, struct buffer *out)
{
    const struct module *module = catalog_module(printer->worker->recording->catalog, place.module);
    struct source_line line;
    if (module->kind == MODULE_KIND_NONE)
        return;
    put_text(out, "\n  ");
    if (symbols_line(printer->symbols, place, &line)) {
        put_name(printer, path_basename(line.file), out);
        put_char(out, ':');
        put_decimal(out, line.number);
        return;
    }
    u64 address;
    put_name(printer, path_basename(module->path), out);
    put_char(out, '[');
    put_hex(out, symbols_address(printer->symbols, place, &address) ? address : place.offset);
    put_char(out, ']');
}

void put_frame_names(struct printer *printer, const struct frame *frame, u32 fields,
                     struct buffer *out)
{
    if (fields & SHOW_SYM) {
        put_char(out, ' ');
        put_function(printer, frame->place, frame->is_return, fields, out);
    }
    put_dso(printer, frame->place, fields, out);
    if (fields & SHOW_SRCLINE)
        put_source_line(printer, frame_call_site(frame), out);
}
