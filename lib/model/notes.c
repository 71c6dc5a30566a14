#include "model/notes.h"

#include <stdarg.h>
#include <stdio.h>

static bool sorts_before(const struct note_kind *a, const struct note_kind *b)
{
    return a->severity != b->severity ? a->severity > b->severity : strcmp(a->key, b->key) < 0;
}

static struct note *find_or_add(struct notes *notes, const struct note_kind *kind)
{
    vec_each (old, &notes->list)
        if (old->kind == kind)
            return old;
    vec_reserve(&notes->list, notes->list.count + 1);
    struct note *fresh = &notes->list.items[notes->list.count++];
    for (; fresh > notes->list.items && sorts_before(kind, fresh[-1].kind); fresh--)
        fresh[0] = fresh[-1];
    *fresh = (struct note){.kind = kind, .offset = NO_OFFSET};
    return fresh;
}

static void add(struct note *note, u64 count, u64 offset, const char *detail)
{
    note->count = add_saturating(note->count, count);
    bool wins_tie = detail && (!note->detail || strcmp(detail, note->detail) < 0);
    if (offset < note->offset || (offset == note->offset && wins_tie)) {
        note->offset = offset;
        free(note->detail);
        note->detail = detail ? xstrdup(detail) : NULL;
    }
}

void note(struct notes *notes, const struct note_kind *kind, u64 count, u64 offset)
{
    add(find_or_add(notes, kind), count, offset, NULL);
}

void note_detail(struct notes *notes, const struct note_kind *kind, u64 count, u64 offset,
                 const char *format, ...)
{
    struct note *entry = find_or_add(notes, kind);
    char detail[1024] = "";
    /* Only the earliest detail is kept, so a flood of later ones is not even formatted. */
    if (offset <= entry->offset) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(detail, sizeof detail, format, arguments);
        va_end(arguments);
    }
    add(entry, count, offset, detail);
}

void notes_merge(struct notes *into, const struct notes *from)
{
    vec_each (other, &from->list)
        add(find_or_add(into, other->kind), other->count, other->offset, other->detail);
}

void notes_free(struct notes *notes)
{
    vec_each (entry, &notes->list)
        free(entry->detail);
    vec_free(&notes->list);
}

bool notes_have_damage(const struct notes *notes)
{
    return notes->list.count && notes->list.items[0].kind->severity == SEVERITY_DAMAGE;
}

void put_note(struct buffer *out, const struct note *note)
{
    put_text(out, note->kind->text);
    if (note->count) {
        put_text(out, ": ");
        put_grouped(out, note->count);
    }
    if (note->offset != NO_OFFSET) {
        put_text(out, note->count > 1 ? ", first at offset "
                      : note->count   ? ", at offset "
                                      : " at offset ");
        put_address(out, note->offset);
    }
    if (note->detail)
        put_format(out, " (%s)", note->detail);
    if (note->kind->advice)
        put_format(out, "; %s", note->kind->advice);
}
