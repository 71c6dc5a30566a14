/*
 * An ELF file, mapped, with no descriptor kept open. The members may be read from any thread, but
 * libelf is not thread-safe: whoever passes `elf` to it must be the only one doing so.
 */
#pragma once

#include <gelf.h>

#include "base/buffer.h"
#include "base/mapped.h"
#include "model/catalog.h"

/* A loaded part of the file. In a relocatable file, a section of code, placed as the kernel would.
 */
struct segment {
    u64 address; /* link-time */
    u64 offset;  /* in the file that was run */
    u64 size;
    u64 alignment;
    bool is_executable;
    size_t section;    /* in a relocatable file */
    struct span bytes; /* empty in a file of debug information alone */
};

struct elf_file {
    char *path;
    Elf *elf;
    void *copy; /* the bytes, if they are not mapped */
    struct span bytes;
    u16 type, machine;
    u64 entry;
    bool big_endian;
    bool is_debug_only;
    bool lacks_program_headers; /* so its one segment is its .text */
    u64 promised_size;          /* by its headers; more than it has if it was cut */
    u64 inode;
    i64 modified; /* in seconds */
    struct build_id build_id;
    VEC(struct segment) segments;
};

/* The message does not name the file. */
struct elf_file *elf_file_open(const char *path, struct error *error);
/* Copies the bytes. NULL if they are not ELF. */
struct elf_file *elf_file_from(const char *name, struct span bytes);
/* The same, but takes over the buffer's bytes. */
struct elf_file *elf_file_adopt(const char *name, struct buffer *bytes);
void elf_file_close(struct elf_file *file);

/* For a path that came from a recording. The message does not name the file. */
bool map_regular_file(const char *path, struct mapped *content, struct error *error);

const char *elf_section_name(const struct elf_file *file, const GElf_Shdr *header);

/* The first section of that name that has content, or NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* Its bytes as stored; empty if there is none. */
struct span elf_file_section_bytes(const struct elf_file *file, const char *name);

/* Both prefer an executable segment, and give NULL if there is none at all. */
const struct segment *segment_at_offset(const struct elf_file *file, u64 offset);
const struct segment *segment_at_address(const struct elf_file *file, u64 address);

/* From the content of a note section. */
struct build_id build_id_in_notes(struct span notes, bool big_endian);

struct build_id_text {
    char digits[2 * MAX_BUILD_ID + 1];
};

struct build_id_text build_id_text(const struct build_id *id);
