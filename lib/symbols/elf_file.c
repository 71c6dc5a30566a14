#include "symbols/elf_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/input.h"
#include "symbols/xz.h"

/* Segments are searched one by one. Programs have a handful, and a kcore one for each module. */
enum {
    MAX_SEGMENTS = 1024,
    /* Smaller files are read and not mapped, since a process may have only 65,530 mappings. */
    SMALLEST_MAPPED = 16 << 10,
};

static u64 round_up(u64 value, u64 alignment)
{
    return alignment > 1 ? value + (alignment - value % alignment) % alignment : value;
}

struct build_id build_id_in_notes(struct span notes, bool big_endian)
{
    struct cursor cursor = cursor_over(notes, big_endian);
    while (cursor.left) {
        u32 name_size = cursor_u32(&cursor), size = cursor_u32(&cursor), type = cursor_u32(&cursor);
        struct span name = span_to_nul(cursor_bytes(&cursor, round_up(name_size, 4)));
        struct span content = cursor_bytes(&cursor, size);
        if (!cursor.overrun && type == NT_GNU_BUILD_ID && span_equals(name, "GNU"))
            return build_id_from(content);
        cursor_skip(&cursor, round_up(size, 4) - size);
    }
    return (struct build_id){0};
}

struct build_id_text build_id_text(const struct build_id *id)
{
    struct build_id_text text = {{0}};
    for (size_t i = 0; i < (size_t)2 * id->size; i++)
        text.digits[i] = "0123456789abcdef"[i % 2 ? id->bytes[i / 2] & 15 : id->bytes[i / 2] >> 4];
    return text;
}

const char *elf_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
    size_t names;
    const char *name =
        elf_getshdrstrndx(file->elf, &names) ? NULL : elf_strptr(file->elf, names, header->sh_name);
    return name ? name : "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            !strcmp(elf_section_name(file, header), name))
            return section;
    return NULL;
}

static struct span stored_bytes(const struct elf_file *file, u64 offset, u64 size)
{
    struct span bytes = {0};
    span_slice(file->bytes, offset, size, &bytes);
    return bytes;
}

struct span elf_file_section_bytes(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    return elf_file_section(file, name, &header)
               ? stored_bytes(file, header.sh_offset, header.sh_size)
               : (struct span){0};
}

static void look_for_build_id(struct elf_file *file, u64 offset, u64 size)
{
    if (!file->build_id.size)
        file->build_id =
            build_id_in_notes(stored_bytes(file, offset, MIN(size, 4096)), file->big_endian);
}

/* The kernel packs a module's code sections in order, apart from those that it frees again. */
static void place_module_section(struct elf_file *file, Elf_Scn *section, const GElf_Shdr *header)
{
    if (file->segments.count == MAX_SEGMENTS ||
        !strncmp(elf_section_name(file, header), ".init", 5))
        return;
    const struct segment *last = file->segments.count ? vec_last(&file->segments) : NULL;
    u64 start = last ? round_up(last->address + last->size, header->sh_addralign) : 0;
    /* No bytes: they are not the code that ran until they have been relocated. */
    vec_push(&file->segments, (struct segment){start, start, header->sh_size, header->sh_addralign,
                                               true, elf_ndxscn(section)});
}

static void read_sections(struct elf_file *file)
{
    bool has_code = false, lacks_code = false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_type == SHT_NOTE)
            look_for_build_id(file, header.sh_offset, header.sh_size);
        if (!(header.sh_flags & SHF_EXECINSTR) || !(header.sh_flags & SHF_ALLOC))
            continue;
        *(header.sh_type == SHT_NOBITS ? &lacks_code : &has_code) = true;
        if (file->type == ET_REL)
            place_module_section(file, section, &header);
    }
    file->is_debug_only = lacks_code && !has_code;
}

/*
 * A debug file's offsets are its own. Linkers put each segment at the first offset that is free and
 * agrees with its address modulo the alignment, which gives back those of the file that was run.
 */
static void restore_segment(const struct elf_file *file, struct segment *segment)
{
    const struct segment *last = file->segments.count ? vec_last(&file->segments) : NULL;
    u64 vacant = last ? last->offset + last->size : 0;
    segment->offset = vacant + (segment->address - vacant) % MAX(segment->alignment, 1);
    segment->bytes = (struct span){0};
}

static void promise(struct elf_file *file, u64 offset, u64 size)
{
    file->promised_size = MAX(file->promised_size, add_saturating(offset, size));
}

/* perf inject wrote its files without program headers until Linux 6.0. */
static void make_segment_of_text(struct elf_file *file)
{
    GElf_Shdr text;
    if (elf_file_section(file, ".text", &text))
        vec_push(&file->segments,
                 (struct segment){text.sh_addr, text.sh_offset, text.sh_size, text.sh_addralign,
                                  true, .bytes = stored_bytes(file, text.sh_offset, text.sh_size)});
}

static void read_segments(struct elf_file *file)
{
    GElf_Phdr header;
    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(file->elf, i, &header); i++) {
        if (header.p_type == PT_NOTE)
            look_for_build_id(file, header.p_offset, header.p_filesz);
        if (header.p_type != PT_LOAD)
            continue;
        if (!file->is_debug_only && header.p_filesz)
            promise(file, header.p_offset, header.p_filesz);
        struct segment segment = {
            .address = header.p_vaddr,
            .offset = header.p_offset,
            .size = file->is_debug_only ? header.p_memsz : header.p_filesz,
            .alignment = header.p_align,
            .is_executable = header.p_flags & PF_X,
            .bytes = stored_bytes(file, header.p_offset, header.p_filesz),
        };
        if (file->is_debug_only)
            restore_segment(file, &segment);
        vec_push(&file->segments, segment);
    }
}

/* Takes over `elf` and `copy`. */
static struct elf_file *examine(const char *path, Elf *elf, void *copy)
{
    struct elf_file *file = NEW(struct elf_file);
    *file = (struct elf_file){xstrdup(path), elf, copy};
    GElf_Ehdr header;
    if (!elf || elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &header) ||
        !(file->bytes.data = (const u8 *)elf_rawfile(elf, &file->bytes.size))) {
        elf_file_close(file);
        return NULL;
    }
    file->type = header.e_type;
    file->entry = header.e_entry;
    file->machine = header.e_machine;
    file->big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
    read_sections(file);
    if (file->type != ET_REL)
        read_segments(file);
    if (file->type != ET_REL && !header.e_phnum)
        make_segment_of_text(file);
    file->lacks_program_headers = file->type != ET_REL && !header.e_phnum;
    promise(file, header.e_shoff, (u64)header.e_shnum * header.e_shentsize);
    return file;
}

struct elf_file *elf_file_from(const char *name, struct span bytes)
{
    char *copy = xcalloc(bytes.size + 1, 1);
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    elf_version(EV_CURRENT);
    return examine(name, elf_memory(copy, bytes.size), copy);
}

struct elf_file *elf_file_adopt(const char *name, struct buffer *bytes)
{
    struct buffer taken = *bytes;
    *bytes = (struct buffer){0};
    elf_version(EV_CURRENT);
    return examine(name, elf_memory(taken.data, taken.size), taken.data);
}

/* Distributions compress their kernel modules. `error` is set only if that is what failed. */
static struct elf_file *open_compressed(const char *path, int fd, struct error *error)
{
    CLEANUP(mapped_close) struct mapped packed = {0};
    CLEANUP(input_close) struct input input = {0};
    AUTO_BUFFER plain = {0};
    if (mapped_from_fd(&packed, fd, error) && compression_of(packed.bytes) == COMPRESSION_XZ)
        return xz_expand(packed.bytes, &plain, error) ? elf_file_adopt(path, &plain) : NULL;
    return input_open(&input, path, &(struct error){0}) ? elf_file_from(path, input.content.bytes)
                                                        : NULL;
}

static struct elf_file *open_plain(const char *path, int fd, size_t size)
{
    elf_version(EV_CURRENT);
    if (size >= SMALLEST_MAPPED) {
        Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
        /* Without the descriptor, libelf has the bytes only if it could map them. */
        if (elf_kind(elf) != ELF_K_ELF || (!elf_cntl(elf, ELF_C_FDDONE) && elf_rawfile(elf, NULL)))
            return examine(path, elf, NULL);
        elf_end(elf);
    }
    char *copy = xcalloc(size, 1);
    ssize_t got = pread(fd, copy, size, 0);
    return examine(path, elf_memory(copy, (size_t)MAX(got, 0)), copy);
}

static int open_named(const char *path, struct error *error)
{
    int fd = open_regular_file(path);
    if (fd < 0)
        error_set(error, false, "%s", errno == EINVAL ? "not a regular file" : strerror(errno));
    return fd;
}

bool map_regular_file(const char *path, struct mapped *content, struct error *error)
{
    int fd = open_named(path, error);
    if (fd < 0)
        return false;
    /* Files in /proc claim to be empty, and reading some of them consumes what they hold. */
    struct stat status;
    bool is_mapped = !fstat(fd, &status) && status.st_size ? mapped_from_fd(content, fd, error)
                                                           : fail(error, "it is empty");
    close(fd);
    return is_mapped;
}

struct elf_file *elf_file_open(const char *path, struct error *error)
{
    int fd = open_named(path, error);
    if (fd < 0)
        return NULL;
    u8 magic[SELFMAG] = {0};
    struct elf_file *file = NULL;
    /* Files in /proc claim to be empty, and reading some of them consumes what they hold. */
    struct stat status;
    bool has_magic =
        !fstat(fd, &status) && status.st_size && pread(fd, magic, sizeof magic, 0) == sizeof magic;
    bool is_elf = has_magic && !memcmp(magic, ELFMAG, SELFMAG);
    error_set(error, false, is_elf ? "its ELF header is cut short or damaged" : "not an ELF file");
    if (is_elf)
        file = open_plain(path, fd, (size_t)status.st_size);
    else if (has_magic && strstr(path_basename(path), ".ko."))
        file = open_compressed(path, fd, error);
    close(fd);
    if (file) {
        file->inode = status.st_ino;
        file->modified = status.st_mtim.tv_sec;
    }
    return file;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    vec_free(&file->segments);
    free(file->copy);
    free(file->path);
    free(file);
}

static const struct segment *find_segment(const struct elf_file *file, u64 position, bool is_offset)
{
    const struct segment *found = NULL;
    vec_each (segment, &file->segments) {
        if (position - (is_offset ? segment->offset : segment->address) >= segment->size)
            continue;
        if (segment->is_executable)
            return segment;
        found = found ? found : segment;
    }
    return found;
}

const struct segment *segment_at_offset(const struct elf_file *file, u64 offset)
{
    return find_segment(file, offset, true);
}

const struct segment *segment_at_address(const struct elf_file *file, u64 address)
{
    return find_segment(file, address, false);
}
