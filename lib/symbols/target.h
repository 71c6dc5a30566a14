/*
 * The one --binary that an export is for, in the terms that optimizers use: link-time addresses.
 * It is a program, a library or a vmlinux. Every query is safe from any thread.
 */
#pragma once

#include "symbols/symbols.h"

struct code_segment {
    u64 address; /* link-time */
    u64 offset;  /* in the file */
    u64 size, alignment;
};

struct target {
    const char *path; /* as given, without the bias */
    struct build_id build_id;
    u16 machine;                         /* an ELF e_machine */
    const struct code_segment *segments; /* the executable ones, in the file's order */
    size_t segment_count;
    bool is_kernel; /* so its code was patched at boot, and differs from the file's */
    bool big_endian;
};

/* A usage error unless exactly one ELF file was given. Close it before the symbols. */
struct target *target_open(struct symbols *symbols, struct error *error);
void target_close(struct target *target);

enum target_match {
    TARGET_UNRELATED,
    TARGET_OTHER_BUILD, /* the same name, with another build id */
    TARGET_SAME,
};

/* By build id if the module has one, and otherwise by base name. Bare addresses on its own side of
 * the address space are the same, and a vmlinux is any host's kernel that has no build id. */
enum target_match target_match(const struct target *target, u32 module);

/* For a module that is TARGET_SAME. False unless the place is in the target's executable segments.
 */
bool target_address(const struct target *target, struct place place, u64 *address);

/* Whether target_address has had to take a kernel for unmoved, since nothing says where it was. */
bool target_assumed_no_slide(const struct target *target);

/* The function at a link-time address, or NULL. Its `start` is a link-time address too. */
const struct symbol *target_function(const struct target *target, u64 address);

/* The bytes from a link-time address to the end of its segment. Empty if the file has none. */
struct span target_code(const struct target *target, u64 address);

/* For its debug information and for all its symbols. Their offsets are link-time addresses. */
struct image *target_image(const struct target *target);
struct source_paths *target_source_paths(const struct target *target);
const struct symtab *target_symbols(const struct target *target);
