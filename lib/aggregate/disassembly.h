/* The instructions at places, from whichever file or dump the symbols have for them. */
#pragma once

#include "code/instruction.h"
#include "symbols/resolve.h"

struct disassembler {
    struct symbols *symbols;
    enum instruction_set fallback; /* for code that is in no ELF file */
};

/* The code from a place to the end of what holds it. */
struct code {
    struct span bytes;        /* empty if there is none */
    enum instruction_set set; /* ISA_UNKNOWN if there is none, or it cannot be decoded */
    u64 address;              /* link-time, or where there is none the place's offset */
};

struct code code_at(const struct disassembler *disassembler, struct place place);

/* Takes the first instruction off `code`. False at its end. */
bool next_instruction(struct code *code, struct instruction *instruction);

/* Of a direct branch that is at `place`. */
static inline struct place target_place(struct place place, const struct instruction *instruction)
{
    return (struct place){place.module, place.offset + instruction->target - instruction->address};
}

/* Where the name says that the compiler moved this code out of another function, or NULL. */
const char *cold_mark(const struct symbol *symbol);

/* A stretch of code that has a symbol. */
struct part {
    struct place start;
    u64 size;
    bool is_cold; /* the compiler moved it out of another */
    u32 unit;     /* parts of different units are counted as if each unit were listed alone */
};

/* All zero is empty. */
struct parts {
    VEC(struct part) list;
};

/* Does nothing for a place that has no symbol. */
void parts_add_function(struct parts *parts, struct symbols *symbols, struct place place);
/* Adds the hot and cold parts that belong to those, and sorts all. None then overlaps another. */
void parts_complete(struct parts *parts, const struct disassembler *disassembler);
/*
 * After that: a cold part that only a jump table leads to can be found only from its own side. Adds
 * those that hold one of the places, and returns whether there were any.
 */
bool parts_add_cold(struct parts *parts, const struct disassembler *disassembler,
                    const struct place *places, size_t count);
/* Also after it. NULL if none holds the place. */
const struct part *part_at(const struct parts *parts, struct place place);

/* The part's own bytes. */
struct code part_code(const struct disassembler *disassembler, const struct part *part);

static inline int order_places(struct place a, struct place b)
{
    return a.module != b.module ? COMPARE(a.module, b.module) : COMPARE(a.offset, b.offset);
}
