#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>

static const struct note_kind remark_kind = {"remark", SEVERITY_INFO, ""};

static bool sorts_before(const struct note_kind *a, const struct note_kind *b)
{
    return a->severity != b->severity ? a->severity > b->severity : strcmp(a->key, b->key) < 0;
}

static struct note *insert(struct notes *notes, const struct note_kind *kind)
{
    vec_reserve(&notes->list, notes->list.count + 1);
    struct note *fresh = &notes->list.items[notes->list.count++];
    for (; fresh > notes->list.items && sorts_before(kind, fresh[-1].kind); fresh--)
        fresh[0] = fresh[-1];
    *fresh = (struct note){.kind = kind, .offset = NO_OFFSET};
    return fresh;
}

static struct note *find_or_add(struct notes *notes, const struct note_kind *kind)
{
    vec_each (old, &notes->list)
        if (old->kind == kind && kind != &remark_kind)
            return old;
    return insert(notes, kind);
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

void note_share(struct notes *notes, const struct note_kind *kind, u64 count, u64 whole)
{
    struct note *entry = find_or_add(notes, kind);
    add(entry, count, NO_OFFSET, NULL);
    entry->whole += whole;
}

void remark(struct notes *notes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    insert(notes, &remark_kind)->detail = xvasprintf(format, arguments);
    va_end(arguments);
}

void remark_count(struct notes *notes, const char *what, u64 count, const char *ending)
{
    AUTO_BUFFER number = {0};
    put_grouped(&number, count);
    if (count)
        remark(notes, "%s: %s%s", what, buffer_text(&number), ending);
}

bool put_remarks(struct buffer *out, const struct notes *notes)
{
    size_t start = out->size;
    vec_each (entry, &notes->list)
        if (entry->kind == &remark_kind)
            put_format(out, "%s%s", out->size > start ? " " : "", entry->detail);
    return out->size > start;
}

static void merge(struct notes *into, const struct notes *from, bool only_new)
{
    vec_each (other, &from->list) {
        size_t kinds = into->list.count;
        struct note *entry = find_or_add(into, other->kind);
        if (only_new && into->list.count == kinds)
            continue;
        add(entry, other->count, other->offset, other->detail);
        entry->whole += other->whole;
    }
}

void notes_merge(struct notes *into, const struct notes *from)
{
    merge(into, from, false);
}

void notes_merge_new(struct notes *into, const struct notes *from)
{
    merge(into, from, true);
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
    if (note->kind == &remark_kind) {
        put_text(out, note->detail);
        return;
    }
    put_text(out, note->kind->text);
    if (note->count) {
        put_text(out, ": ");
        put_grouped(out, note->count);
    }
    if (note->whole) {
        put_text(out, " of ");
        put_grouped(out, note->whole);
        put_format(out, " (%.1f%%)", 100 * (double)note->count / (double)note->whole);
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
