/* Names of threads, functions and files, as perf prints them. */
#include "base/escape.h"
#include "script/printer.h"

enum {
    NAME_BITS = 14
};

struct printed_name {
    const void *key; /* a symbol, or the text itself */
    const char *text;
    size_t size; /* 0 if it needs escaping, or has not been printed yet */
};

/* The same few names recur, so each worker remembers which need no escaping. It is direct-mapped.
 */
struct printed_names {
    struct printed_name slots[1 << NAME_BITS];
};

struct printed_names *printed_names_new(void)
{
    return NEW(struct printed_names);
}

static struct printed_name *slot_of(struct printer *printer, const void *key)
{
    return &printer->names->slots[(uintptr_t)key * 0x9e3779b97f4a7c15 >> (64 - NAME_BITS)];
}

static void put_known(struct printed_name *known, struct buffer *out)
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
    struct printed_name *known = slot_of(printer, text);
    if (known->key != text)
        *known = (struct printed_name){text, text};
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

void put_function(struct printer *printer, const struct location *location, struct place place,
                  u32 fields, struct buffer *out)
{
    const void *key = location->call ? (const void *)location->call : location->symbol;
    if (!key || (!location->call && !location->symbol->raw_name)) {
        put_text(out, "[unknown]");
        return;
    }
    /* As in perf, an inlined function has the offset into the real one. */
    struct printed_name *known = slot_of(printer, key);
    if (known->key != key)
        *known = (struct printed_name){key, location_name(printer->symbols, location)};
    put_known(known, out);
    if ((fields & SHOW_SYMOFF) && location->symbol) {
        put_char(out, '+');
        put_address(out, place.offset - location->symbol->start);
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

static void put_source_line(struct printer *printer, const struct location *location,
                            struct buffer *out)
{
    struct place place = location->place;
    const struct module *module = catalog_module(printer->worker->recording->catalog, place.module);

    if (module->kind == MODULE_KIND_NONE)
        return;
    put_text(out, "\n  ");
    if (location->line.number) {
        put_name(printer, path_basename(location->line.file), out);
        put_char(out, ':');
        put_decimal(out, location->line.number);
        return;
    }
    u64 address;
    put_name(printer, path_basename(module->path), out);
    put_char(out, '[');
    put_hex(out, symbols_address(printer->symbols, place, &address) ? address : place.offset);
    put_char(out, ']');
}

void put_frame_names(struct printer *printer, const struct location *location, struct place place,
                     u32 fields, struct buffer *out)
{
    if (fields & SHOW_SYM) {
        put_char(out, ' ');
        put_function(printer, location, place, fields, out);
    }
    if (!location->call)
        put_dso(printer, place, fields, out);
    if (fields & SHOW_SRCLINE)
        put_source_line(printer, location, out);
    if (location->call)
        put_text(out, INLINED_MARK);
}
