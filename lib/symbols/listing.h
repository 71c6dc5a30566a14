/* Symbols listed as text: kallsyms or System.map, and the perf-PID.map that a JIT compiler writes.
 */
#pragma once

#include "base/pool.h"
#include "symbols/symtab.h"

enum listing_format {
    LISTING_KALLSYMS, /* ADDRESS TYPE NAME [MODULE] */
    LISTING_JIT,      /* ADDRESS SIZE NAME */
};

struct listing_entry {
    struct listed_symbol symbol; /* `start` is an address */
    const char *module;          /* NULL for the kernel itself; equal names share the pointer */
    size_t next_of_module; /* the index of that module's next entry, plus one; 0 after its last */
    bool is_code;
};

struct listing {
    char *path;
    VEC(struct listing_entry) entries;
    char *strings;
    struct pool module_names;
    struct hashmap modules; /* by pooled name: the index of its first entry, plus one */
    size_t unreadable_lines, first_unreadable_line;
};

/* All three fail if no line is usable, with a message that does not name the file. */
struct listing *listing_parse(const char *path, struct span bytes, enum listing_format format,
                              struct error *error);
/* For a path that the user gave, which may be a pipe or compressed. */
struct listing *listing_open(const char *path, enum listing_format format, struct error *error);
/* For any other path. */
struct listing *listing_find(const char *path, enum listing_format format, struct error *error);
void listing_free(struct listing *listing);

/* The first entry of a kernel module, and the next; NULL if there is none. */
const struct listing_entry *listing_module(const struct listing *listing, const char *name);
const struct listing_entry *listing_next_of_module(const struct listing *listing,
                                                   const struct listing_entry *entry);

bool listing_address(const struct listing *listing, const char *name, u64 *address);

/* Reads a regular file to its end, since those in /proc and /sys do not know their size. */
bool read_regular_file(const char *path, struct buffer *content);
