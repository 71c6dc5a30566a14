#include "symbols/memory.h"

#include "base/cursor.h"

static const struct note_kind unused_note = {
    "unused_memory_dump", SEVERITY_WARNING, "memory dumps or core files that gave no code",
    "they serve a trace or annotate, at addresses for which no mapped file was found"};

bool is_raw_dump(const char *path)
{
    CLEANUP(mapped_close) struct mapped content = {0};
    return map_regular_file(path, &content, &(struct error){0}) &&
           !span_starts_with(content.bytes, ELFMAG);
}

static struct span content_of(const struct memory_file *file)
{
    return file->core ? file->core->bytes : file->raw.bytes;
}

/* `bytes` lie in the last file. */
static void add_stretch(struct memory *memory, u64 address, struct span bytes)
{
    u64 offset = (u64)(bytes.data - content_of(vec_last(&memory->files)).data);
    struct region region = {address, add_saturating(address, bytes.size), offset - address,
                            (u32)memory->files.count - 1};
    memory->layout = layout_insert(&memory->layouts, memory->layout, region);
}

bool memory_add_raw(struct memory *memory, const char *path, u64 address, struct error *error)
{
    vec_push(&memory->files, (struct memory_file){xstrdup(path)});
    struct mapped *raw = &vec_last(&memory->files)->raw;
    if (!map_regular_file(path, raw, error))
        return false;
    add_stretch(memory, address, raw->bytes);
    return true;
}

void memory_add_core(struct memory *memory, struct elf_file *core, u64 bias)
{
    vec_push(&memory->files, (struct memory_file){xstrdup(core->path), .core = core});
    vec_each (segment, &core->segments)
        if (segment->is_executable && segment->bytes.size)
            add_stretch(memory, segment->address + bias, segment->bytes);
}

void memory_free(struct memory *memory)
{
    vec_each (file, &memory->files) {
        free(file->path);
        mapped_close(&file->raw);
        elf_file_close(file->core);
    }
    vec_free(&memory->files);
    layouts_free(&memory->layouts);
}

bool memory_read(struct memory *memory, u64 address, struct span *bytes, u64 *start)
{
    struct region found = {.end = UINT64_MAX};
    if (!layout_find(&memory->layouts, memory->layout, address, &found))
        return false;
    struct memory_file *file = &memory->files.items[found.module];
    file->was_read = true;
    *start = found.start;
    return span_slice(content_of(file), found.start + found.bias, found.end - found.start, bytes);
}

u64 memory_next(const struct memory *memory, u64 address)
{
    struct region found = {.end = UINT64_MAX};
    return layout_find(&memory->layouts, memory->layout, address, &found) ? address : found.end;
}

void memory_explain(const struct memory *memory, struct notes *notes)
{
    vec_each (file, &memory->files)
        if (!file->was_read)
            note_detail(notes, &unused_note, 1, NO_OFFSET, "%s", file->path);
}
