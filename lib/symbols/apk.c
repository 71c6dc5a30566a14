/*
 * Libraries that Android maps straight out of an APK, which is a zip archive that stores them
 * uncompressed. perf records the archive and an offset in it; simpleperf records "ARCHIVE!/ENTRY"
 * and an offset in the entry.
 */
#include "base/cursor.h"
#include "symbols/store.h"

enum {
    END_RECORD_SIZE = 22,
    LONGEST_COMMENT = 65535,
    STORED = 0,
};

struct zip_entry {
    struct span name, content; /* the latter is empty unless the entry is stored */
};

static struct cursor find_directory(struct span zip)
{
    struct span directory = {0};
    for (size_t back = END_RECORD_SIZE; back <= MIN(zip.size, END_RECORD_SIZE + LONGEST_COMMENT);
         back++) {
        const u8 *end = zip.data + zip.size - back;
        if (!memcmp(end, "PK\5\6", 4) &&
            span_slice(zip, load_u32(end + 16, false), load_u32(end + 12, false), &directory))
            break;
    }
    return cursor_over(directory, false);
}

static struct span content_at(struct span zip, u64 offset, u64 size)
{
    struct cursor local = cursor_over(zip, false);
    cursor_skip(&local, offset + 26);
    u64 name_size = cursor_u16(&local);
    cursor_skip(&local, name_size + cursor_u16(&local));
    return cursor_bytes(&local, size);
}

static bool next_entry(struct span zip, struct cursor *directory, struct zip_entry *entry)
{
    struct span fixed = cursor_bytes(directory, 46);
    if (!span_starts_with(fixed, "PK\1\2"))
        return false;
    const u8 *at = fixed.data;
    *entry = (struct zip_entry){cursor_bytes(directory, load_u16(at + 28, false))};
    cursor_skip(directory, (u64)load_u16(at + 30, false) + load_u16(at + 32, false));
    if (load_u16(at + 10, false) == STORED)
        entry->content = content_at(zip, load_u32(at + 42, false), load_u32(at + 20, false));
    return !directory->overrun;
}

bool is_apk_path(const char *path)
{
    const char *ending = strrchr(path, '.');
    return strstr(path, "!/") || (ending && !strcmp(ending, ".apk"));
}

/* With a NULL `wanted`, all libraries are loaded, each at its offset in the archive. */
static void load_entries(const struct symbols *symbols, struct loaded_module *loaded,
                         const char *path, struct span zip, const char *wanted)
{
    struct cursor directory = find_directory(zip);
    if (!directory.left)
        note_unusable(loaded, path, &(struct error){.message = "it has no zip directory"});
    /* Entries could all name the same bytes. */
    size_t allowance = zip.size;
    for (struct zip_entry entry; next_entry(zip, &directory, &entry);) {
        if ((wanted && !span_equals(entry.name, wanted)) || entry.content.size > allowance ||
            !span_starts_with(entry.content, ELFMAG))
            continue;
        allowance -= entry.content.size;
        AUTO_FREE char *name = xasprintf("%s!/%.*s", path, (int)entry.name.size, entry.name.data);
        struct elf_file *file = elf_file_from(name, entry.content);
        if (!file || (wanted && !(file = if_recorded_build(loaded, file))))
            continue;
        struct image *image = add_image(symbols, loaded, file);
        image->bias = wanted ? 0 : (u64)(entry.content.data - zip.data);
        list_image(loaded, image);
    }
}

void load_apk(const struct symbols *symbols, struct loaded_module *loaded)
{
    const struct module *module = &loaded->module;
    AUTO_FREE char *archive = xstrdup(module->path);
    char *mark = strstr(archive, "!/");
    if (mark)
        *mark = 0;
    AUTO_CANDIDATES candidates = {0};
    vec_each (binary, &symbols->binaries)
        if (binary_is_archive_of(binary, module))
            propose(&candidates, xstrdup(binary->path));
    propose_rooted(&candidates, symbols, archive, mark && module->build_id.size);
    vec_each (path, &candidates.paths) {
        if (!may_be_recorded_file(symbols, loaded, *path))
            continue;
        struct error error;
        CLEANUP(mapped_close) struct mapped zip = {0};
        if (map_regular_file(*path, &zip, &error))
            load_entries(symbols, loaded, *path, zip.bytes, mark ? mark + 2 : NULL);
        else
            note_unusable(loaded, *path, &error);
        if (loaded->images.count)
            return;
    }
}

bool binary_is_archive_of(const struct given_binary *binary, const struct module *module)
{
    const char *mark = strstr(module->path, "!/");
    AUTO_FREE char *archive = xspandup((struct span){
        (const u8 *)module->path, mark ? (size_t)(mark - module->path) : strlen(module->path)});
    return is_apk_path(binary->path) &&
           !strcmp(path_basename(archive), path_basename(binary->path));
}
