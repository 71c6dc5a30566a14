/* Names of threads, functions and files. The same few recur, so each worker remembers them. */
#include "base/escape.h"
#include "export/script_printer.h"

enum {
    NAME_BITS = 14,
    PLACE_BITS = 12,
};

struct known_name {
    const void *key; /* a symbol, or the text itself */
    const char *text;
    size_t size; /* 0 if it needs escaping, or has not been printed yet */
    u64 start;   /* of a symbol */
};

/* An unused one reads as "no function at 0 of MODULE_UNKNOWN", which is true. */
struct known_place {
    struct place place;
    const struct symbol *function;
};

/* Both are direct-mapped, and small enough to stay in a core's own cache. */
struct name_cache {
    struct known_name names[1 << NAME_BITS];
    struct known_place places[1 << PLACE_BITS];
};

struct name_cache *name_cache_new(void)
{
    return NEW(struct name_cache);
}

static size_t slot_of(u64 key, unsigned bits)
{
    return (key * 0x9e3779b97f4a7c15) >> (64 - bits);
}

static void put_known(struct known_name *known, struct buffer *out)
{
    if (LIKELY(known->size)) {
        put_bytes(out, known->text, known->size);
        return;
    }
    size_t start = out->size;
    struct span text = span_of(known->text);
    put_printable(out, text);
    known->size = out->size - start == text.size ? text.size : 0;
}

/* `text` must last as long as the printer. */
static void put_name(struct printer *printer, const char *text, struct buffer *out)
{
    struct known_name *known = &printer->names->names[slot_of((uintptr_t)text, NAME_BITS)];
    if (known->key != text)
        *known = (struct known_name){text, text};
    put_known(known, out);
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

/* NULL outside any function. */
static struct known_name *function_at(struct printer *printer, struct place place)
{
    struct name_cache *cache = printer->names;
    struct known_place *known =
        &cache->places[slot_of(place.offset + ((u64)place.module << 40), PLACE_BITS)];
    if (known->place.offset != place.offset || known->place.module != place.module)
        *known = (struct known_place){place, symbols_function(printer->symbols, place)};
    const struct symbol *function = known->function;
    if (!function)
        return NULL;
    struct known_name *name = &cache->names[slot_of((uintptr_t)function, NAME_BITS)];
    if (name->key != function)
        *name = (struct known_name){function, symbols_name(printer->symbols, function, NAME_SHORT),
                                    .start = function->start};
    return name;
}

void put_function(struct printer *printer, struct place place, bool is_return, u32 fields,
                  struct buffer *out)
{
    struct known_name *function = function_at(
        printer, frame_call_site(&(struct frame){.place = place, .is_return = is_return}));
    if (!function) {
        put_text(out, "[unknown]");
        return;
    }
    put_known(function, out);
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
